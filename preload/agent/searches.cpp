#include "preload/agent/searches.h"

#include <unordered_set>

#include "preload/agent/inspection_thread.h"
#include "preload/aggregate/ledger.h"
#include "preload/holders/objects.h"
#include "preload/holders/search.h"
#include "preload/recorder/recorder.h"
#include "preload/recorder/search_schedule.h"

namespace gpumemtrace::agent {
namespace {

constexpr const char* kNoMemoryToSearch = "the host had no memory for the search for holders";

// The blocks that only an unfinished expression held, before any model was called. Building a model or a
// data set looks like growth, and one search through the whole heap is enough to learn that.
std::unordered_set<uint64_t>& being_built() {
  static auto* addresses = new std::unordered_set<uint64_t>;
  return *addresses;
}

}  // namespace

bool has_suspects() noexcept {
  bool has_any = false;
  recorder::with_ledger([&](aggregate::Ledger& ledger) { has_any = ledger.has_suspects(); });
  return has_any;
}

void start_budget(const char* allowance) noexcept try {
  if (const auto notice = recorder::search_schedule.start(allowance)) recorder::add_notice(notice->c_str());
} catch (const std::bad_alloc&) {
  recorder::add_notice(kNoMemoryToSearch);
}

int64_t grant_ns(int occasion, bool is_in_set_up) noexcept {
  return static_cast<int64_t>(1e9 *
                              recorder::search_schedule.grant_seconds(
                                  static_cast<aggregate::Occasion>(occasion), is_in_set_up, has_suspects));
}

void note_time_spent(int occasion, bool is_in_set_up, double seconds) noexcept {
  recorder::search_schedule.note_time_spent(static_cast<aggregate::Occasion>(occasion), is_in_set_up,
                                            seconds);
}

void report_holders(int occasion, bool is_in_set_up, double seconds, Object* torch_names,
                    Object* extra_roots) noexcept try {
  std::vector<holders::Block> blocks;
  recorder::with_ledger([&](aggregate::Ledger& ledger) {
    for (const aggregate::WantedBlock& block :
         ledger.choose_blocks(static_cast<aggregate::Occasion>(occasion)))
      blocks.push_back({block.address, block.bytes, block.is_pinned, block.is_optional});
  });
  if (!is_in_set_up) being_built() = {};
  const auto is_worth_whole_heap = [](uint64_t address) { return !being_built().contains(address); };
  std::vector<aggregate::HeldBlock> held;
  for (holders::Holder& holder : holders::find_holders(
           {blocks, seconds, torch_names, extra_roots, backward_passes, is_worth_whole_heap})) {
    if (is_in_set_up && holder.traits.has(trace::Trait::kTemporary)) being_built().insert(holder.address);
    held.push_back({holder.address, std::move(holder.path), holder.traits.text(), holder.visible_bytes,
                    holder.full_bytes});
  }
  if (!held.empty())
    recorder::with_ledger([&](aggregate::Ledger& ledger) {
      ledger.add_holders(static_cast<aggregate::Occasion>(occasion), held);
    });
} catch (const std::bad_alloc&) {
  recorder::add_notice(kNoMemoryToSearch);
}

void list_holders(Object* blocks, bool stays_nearby, double seconds, Object* torch_names, Object* extra_roots,
                  Object* found) noexcept try {
  std::vector<holders::Block> wanted;
  holders::for_each_item(blocks, [&](Object* address, Object* bytes) {
    wanted.push_back({static_cast<uint64_t>(python.as_long(address)), python.as_long(bytes), true, false});
  });
  const auto is_worth_whole_heap = [&](uint64_t) { return !stays_nearby; };
  for (const holders::Holder& holder : holders::find_holders(
           {wanted, seconds, torch_names, extra_roots, backward_passes, is_worth_whole_heap})) {
    const holders::Reference row = holders::result_of(
        python.build("[kssll]", holder.address, holder.path.c_str(), holder.traits.text().c_str(),
                     holder.visible_bytes, holder.full_bytes));
    if (row && python.append(found, row.get()) != 0) python.clear_error();
  }
} catch (const std::bad_alloc&) {
  recorder::add_notice(kNoMemoryToSearch);
}

}  // namespace gpumemtrace::agent
