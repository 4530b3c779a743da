// What the Python package asks of the recording. python/gpumemtrace/native.py declares the same functions,
// and they may change with it. Text is for the caller to free, and null if there is no recording.
#include <fmt/ranges.h>

#include <cstring>

#include "preload/aggregate/ledger.h"
#include "preload/aggregate/own_ranges.h"
#include "preload/hooks/fork_safe_note.h"
#include "preload/recorder/recorder.h"

namespace gpumemtrace::api {
namespace {

// A table is a line of integers for each row. The plus makes one of a bool.
void add_row(std::string& table, auto... numbers) {
  fmt::format_to(std::back_inserter(table), "{}\n", fmt::join(std::tuple(+numbers...), " "));
}

std::string blocks_table(aggregate::Ledger& ledger, bool only_tallied) {
  std::string table;
  ledger.for_blocks_in_use([&](uint64_t address, const aggregate::Block& block, const trace::Site& site) {
    if (only_tallied && !ledger.tally().has(block)) return;
    add_row(table, address, block.bytes, block.site, site.device, site.layer == trace::Layer::kTensor,
            block.is_workspace);
  });
  return table;
}

// The first row says whether tensors are missed. Then each peak has a row for itself, and one for each site.
std::string tally_table(aggregate::Ledger& ledger) {
  std::string table;
  add_row(table, ledger.tally().misses_tensors());
  for (const aggregate::Tally::Peak& peak : ledger.tally().peaks()) {
    add_row(table, peak.device, peak.sites.size());
    for (const auto& [site, amount] : peak.sites)
      add_row(table, site, amount.bytes, amount.blocks, ledger.site(site).layer == trace::Layer::kTensor);
  }
  return table;
}

template <class Question>
char* ask_ledger(Question question) {
  char* answer = nullptr;
  recorder::with_ledger([&](aggregate::Ledger& ledger) { answer = strdup(question(ledger).c_str()); });
  return answer;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

bool gpumemtrace_python_is_recording() noexcept { return recorder::is_recording(); }

bool gpumemtrace_python_has_lost_events() noexcept { return recorder::has_lost_events(); }

char* gpumemtrace_python_commit() noexcept {
  const std::string path = recorder::committed_trace();
  return path.empty() ? nullptr : strdup(path.c_str());
}

char* gpumemtrace_python_metrics() noexcept {
  const std::string text = recorder::metrics();
  return text.empty() ? nullptr : strdup(text.c_str());
}

void gpumemtrace_python_finish() noexcept { recorder::process_ends(std::nullopt); }

char* gpumemtrace_python_blocks(bool only_tallied) noexcept {
  return ask_ledger([&](aggregate::Ledger& ledger) { return blocks_table(ledger, only_tallied); });
}

// As ranges, so that they wait for a recording that has yet to start.
void gpumemtrace_python_steer_tally(bool is_pause, bool begins) noexcept {
  hooks::note_despite_forks({.action = begins ? trace::Action::kEnter : trace::Action::kReturn,
                             .detail = is_pause ? aggregate::kUntalliedRange : aggregate::kTallyRange,
                             .entry = &trace::kEndOfRange});
}

char* gpumemtrace_python_tally() noexcept { return ask_ledger(tally_table); }
}
#pragma GCC visibility pop

}  // namespace gpumemtrace::api
