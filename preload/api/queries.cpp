// What the Python package asks of the recording. python/gpumemtrace/native.py declares the same functions,
// and they may change with it. Text is for the caller to free, and null if there is no recording.
#include <fmt/format.h>

#include <cstring>

#include "preload/aggregate/ledger.h"
#include "preload/aggregate/own_ranges.h"
#include "preload/hooks/fork_safe_note.h"
#include "preload/recorder/recorder.h"

namespace gpumemtrace::api {
namespace {

void add_item(std::string& list, const std::string& item) { list += list.empty() ? item : ',' + item; }

std::string blocks_json(aggregate::Ledger& ledger, bool only_tallied) {
  std::string blocks;
  ledger.for_blocks_in_use([&](uint64_t address, const aggregate::Block& block, const trace::Site& site) {
    if (only_tallied && !ledger.tally().has(block)) return;
    add_item(blocks, fmt::format("[{},{},{},{},{},{}]", address, block.bytes, block.site, site.device,
                                 site.layer == trace::Layer::kTensor, block.is_workspace));
  });
  return '[' + blocks + ']';
}

std::string tally_json(aggregate::Ledger& ledger) {
  std::string peaks;
  for (const aggregate::Tally::Peak& peak : ledger.tally().peaks()) {
    std::string sites;
    for (const auto& [site, amount] : peak.sites) {
      add_item(sites, fmt::format("[{},{},{},{}]", site, amount.bytes, amount.blocks,
                                  ledger.site(site).layer == trace::Layer::kTensor));
    }
    add_item(peaks, fmt::format("[{},[{}]]", peak.device, sites));
  }
  return fmt::format(R"({{"misses_tensors":{},"peaks":[{}]}})", ledger.tally().misses_tensors(), peaks);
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
  return ask_ledger([&](aggregate::Ledger& ledger) { return blocks_json(ledger, only_tallied); });
}

// As ranges, so that they wait for a recording that has yet to start.
void gpumemtrace_python_steer_tally(bool is_pause, bool begins) noexcept {
  hooks::note_despite_forks({.action = begins ? trace::Action::kEnter : trace::Action::kReturn,
                             .detail = is_pause ? aggregate::kUntalliedRange : aggregate::kTallyRange,
                             .entry = &trace::kEndOfRange});
}

char* gpumemtrace_python_tally() noexcept { return ask_ledger(tally_json); }
}
#pragma GCC visibility pop

}  // namespace gpumemtrace::api
