#include "preload/fold/ledger.h"

#include <algorithm>
#include <utility>

namespace gpumemtrace::fold {

using trace::Action;
using trace::Event;
using trace::Space;

// An interpreter that shuts down frees all that the job held, which would leave nothing to say about its end.
// So those frees count only if something is allocated after them.
void Ledger::apply(const Event& event) {
  if (event.at_teardown && (event.action == Action::kFree || event.action == Action::kUnmap)) {
    return held_back_.push_back(event);
  }
  for (const Event& earlier : held_back_) dispatch(earlier);
  held_back_.clear();
  dispatch(event);
}

void Ledger::dispatch(const Event& event) {
  if (event.space == Space::kTensor)
    accounts_.set_reserved(event.device, reserved_bytes(event), event.time_ns);
  switch (event.action) {
    case Action::kAllocate:
      return allocate(event);
    case Action::kFree:
      return drop_reference(event.space, event.address, event.time_ns);
    case Action::kRetain:
      return retain(event.address);
    case Action::kMap:
      return map(event);
    case Action::kUnmap:
      return unmap(event);
    case Action::kRefusal:
      return accounts_.count_refusal(event);
    case Action::kOutOfMemory:
      return fail(event);
  }
}

void Ledger::allocate(const Event& event) {
  const auto [entry, is_new] = blocks(event.space).try_emplace(event.address);
  // The address is in use again, so its block is gone, though the free is late or was never seen.
  if (!is_new) release(event.address, entry->second, event.time_ns);
  const int64_t site = accounts_.allocate(event);
  entry->second = {site, event.bytes, event.time_ns, 1};
  visits_.record(event.thread, event.stack);
  events_.record({0, event.time_ns, site, static_cast<int64_t>(event.address), event.bytes});
}

void Ledger::retain(uint64_t handle) {
  const auto found = blocks(Space::kHandle).find(handle);
  if (found != blocks(Space::kHandle).end()) ++found->second.references;
}

// A driver's free is queued after its call, with the time before it. Another thread may have been given the
// address in between, and then the block is younger than the free. PyTorch's lock keeps tensors in order.
void Ledger::drop_reference(Space space, uint64_t address, int64_t time_ns) {
  const auto found = blocks(space).find(address);
  if (found == blocks(space).end() || found->second.born_ns > time_ns) return;
  if (--found->second.references > 0) return;
  release(address, found->second, time_ns);
  blocks(space).erase(found);
}

void Ledger::release(uint64_t address, const Block& block, int64_t time_ns) {
  accounts_.release(block.site, block.bytes, time_ns);
  events_.record({0, time_ns, block.site, static_cast<int64_t>(address), -block.bytes});
}

void Ledger::map(const Event& event) {
  const auto [entry, is_new] = mappings_.try_emplace(event.address);
  retain(event.detail);
  if (!is_new) drop_reference(Space::kHandle, entry->second.handle, event.time_ns);
  entry->second = {event.detail, event.time_ns};
}

void Ledger::unmap(const Event& event) {
  const auto end = mappings_.lower_bound(event.address + event.bytes);
  for (auto entry = mappings_.lower_bound(event.address); entry != end;) {
    if (entry->second.born_ns > event.time_ns) {
      ++entry;
      continue;
    }
    drop_reference(Space::kHandle, entry->second.handle, event.time_ns);
    entry = mappings_.erase(entry);
  }
}

// A search for a batch size can fail thousands of times, so the last place goes to the latest failure.
void Ledger::fail(const Event& event) {
  const int64_t id = std::min(++failure_count_, kMaxStoredFailures);
  std::erase_if(new_failures_, [&](const trace::Failure& failure) { return failure.id == id; });
  std::erase_if(new_holdings_, [&](const trace::Holding& holding) { return holding.failure == id; });
  new_failures_.push_back({id, event.time_ns, event.device, event.stack, event.native_stack, event.bytes,
                           accounts_.live_bytes(event.device, trace::Layer::kTensor), reserved_bytes(event)});
  accounts_.list_holdings(new_failures_.back(), new_holdings_);
  events_.keep_recent_for(id);
}

void Ledger::take_changes(bool final, trace::Rows& out) {
  out.process.failures = failure_count_;
  out.failures = std::exchange(new_failures_, {});
  out.holdings = std::exchange(new_holdings_, {});
  accounts_.take_changes(out);
  visits_.take_changes(final || !out.failures.empty(), out.stacks);
  events_.take_changes(out);
}

}  // namespace gpumemtrace::fold
