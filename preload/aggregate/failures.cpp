#include "preload/aggregate/failures.h"

#include <algorithm>
#include <utility>

#include "preload/aggregate/segment_map.h"

namespace gpumemtrace::aggregate {

Gaps Failures::survey_segments(int64_t failure, int device) {
  std::vector<Extent> segments = cache_segments(memory_.extents(), accounts_, device), tensors;
  for (const auto& [address, block] : memory_.blocks(trace::Space::kTensor).all()) {
    if (accounts_.site(block.site).device == device) tensors.push_back({address, block.bytes, block.site});
  }
  std::ranges::sort(tensors, {}, &Extent::address);
  // Where a pool puts its blocks, and what is free between them, only the driver knows.
  if (std::ranges::none_of(segments, [&](const Extent& extent) {
        return accounts_.site(extent.site).backing == trace::Backing::kPool;
      }))
    map_segments(failure, segments, tensors, new_rows_);
  return find_gaps(segments, tensors);
}

// PyTorch's error follows the call that it tells of, and a job that dies of one is refused again as it ends.
bool Failures::repeats_refusal(const trace::Event& event) const {
  if (!is_refusal_open() || since_refusal_.allocations || event.bytes) return false;
  return event.at_teardown || (event.api == kUnnamedCall && last_.api != kUnnamedCall &&
                               event.thread == since_refusal_.thread && event.stack == last_.stack);
}

// PyTorch tells when it gives up. No other caller does, so its refusal stands as a failure until the job
// shows otherwise.
void Failures::add_refusal(trace::Event event) {
  if (repeats_refusal(event)) return;
  accounts_.count_refusal(event);
  // Nor does PyTorch with its cache turned off.
  event.in_cache &= event.backing == trace::Backing::kPool ||
                    accounts_.live_bytes(event.device, trace::Layer::kReserved) > 0;
  if (is_refusal_open() && has_outlived_refusal()) withdraw_refusal();
  refusals_.add(event, phases_.progress());
  if (event.in_cache) return;
  store(event);
  since_refusal_ = {event.thread};
}

void Failures::add_out_of_memory(const trace::Event& event) {
  refusals_.note_failure(event);
  withdraw_refusal();
  store(event);
}

// Other threads work on while the one that was refused ends the job, but not for long.
bool Failures::has_outlived_refusal() const {
  constexpr int64_t kEndlessWork = 100'000;
  trace::Progress now = phases_.progress();
  const trace::Progress& then = last_.progress;
  if (now.allocations - then.allocations < kEndlessWork)
    now.allocations = then.allocations + since_refusal_.allocations;
  return now.has_gone_on_since(then);
}

void Failures::withdraw_refusal() {
  if (!is_refusal_open()) return;
  refusals_.settle_others();
  forget(last_.id);
  last_.recovered = true;
  new_rows_.failures.push_back(last_);
}

void Failures::forget(int64_t id) {
  const auto is_replaced = [&](const auto& row) { return row.failure == id; };
  std::erase_if(new_rows_.failures, [&](const trace::Failure& failure) { return failure.id == id; });
  std::erase_if(new_rows_.holdings, is_replaced);
  std::erase_if(new_rows_.facts, is_replaced);
  std::erase_if(new_rows_.failure_holders, is_replaced);
  std::erase_if(new_rows_.kinds, is_replaced);
  std::erase_if(new_rows_.iterations, is_replaced);
  std::erase_if(new_rows_.iteration_tensors, is_replaced);
  std::erase_if(new_rows_.segments, is_replaced);
  std::erase_if(new_rows_.segment_blocks, is_replaced);
  readings_.forget(id);
  events_.forget(id);
}

// A search for a batch size can fail thousands of times, so the last place goes to the latest failure.
void Failures::store(const trace::Event& event) {
  const bool is_refusal = event.action == trace::Action::kRefusal;
  const int64_t id = is_refusal ? std::min(count_, last_place_) + 1 : std::min(++count_, last_place_);
  forget(id);
  const auto count_rows = [&] {
    return new_rows_.holdings.size() + new_rows_.failure_holders.size() + new_rows_.kinds.size() +
           new_rows_.segments.size() + new_rows_.segment_blocks.size();
  };
  const size_t rows_before = count_rows();
  const Context context = phases_.context_of(event);
  Gaps gaps = survey_segments(id, event.device);
  last_ = {id,
           event.time_ns,
           event.device,
           event.stack,
           event.native_stack,
           event.bytes,
           accounts_.live_bytes(event.device, trace::Layer::kTensor),
           accounts_.live_bytes(event.device, trace::Layer::kReserved),
           gaps.largest_bytes,
           context.phase,
           context.stage,
           context.pass,
           phases_.progress(),
           layer_of(event)};
  if (is_refusal) last_.api = event.api;
  new_rows_.failures.push_back(last_);
  for (int64_t site = 1; site <= accounts_.site_count(); ++site) {
    const trace::Site& row = accounts_.site(site);
    if (row.live_bytes == 0) continue;
    new_rows_.holdings.push_back({id, site, row.live_bytes, row.live_blocks(), gaps.stranded_by_site[site]});
  }
  list_kinds();
  ages_.begin(last_, event.thread, context.category == trace::Category::kTrain);
  ages_.list({}, new_rows_.failure_holders);
  events_.keep_recent_for(id);
  // Each lists all that is live, so where that is very much, a trace has room for fewer.
  constexpr size_t kMostRows = 400'000;
  if (!is_refusal) stored_rows_ += count_rows() - rows_before;
  if (stored_rows_ > kMostRows) last_place_ = std::min(last_place_, std::max<int64_t>(count_, 2));
}

void Failures::list_kinds() {
  std::erase_if(new_rows_.kinds, [&](const trace::KindShare& share) { return share.failure == last_.id; });
  kinds_.list_now(last_, new_rows_.kinds);
  if (last_.api) return;
  new_rows_.iterations.clear();
  new_rows_.iteration_tensors.clear();
  iterations_.list_now(last_, new_rows_);
}

// Once the error has been raised, its blocks may be gone, and what was listed at the time stands.
void Failures::add_holders(const std::vector<HeldBlock>& found) {
  if (!last_.id || accounts_.live_bytes(last_.device, trace::Layer::kTensor) < last_.allocated_bytes / 8 * 7)
    return;
  std::erase_if(new_rows_.failure_holders,
                [&](const trace::FailureHolder& row) { return row.failure == last_.id; });
  ages_.list(found, new_rows_.failure_holders);
}

void Failures::add_inventory(const Inventory& inventory) {
  const bool is_at_failure = last_.id && inventory.failed_device == last_.device;
  if (is_at_failure) {
    list_kinds();
    add_holders({});
  }
  for (const auto& [name, value] : inventory.facts) {
    new_rows_.facts.push_back({trace::kNoFailure, name, value});
    if (is_at_failure) new_rows_.facts.push_back({last_.id, name, value});
  }
}

void Failures::take_changes(trace::Rows& out) {
  if (is_refusal_open() && has_outlived_refusal()) withdraw_refusal();
  out.process.failures = count_ + is_refusal_open();
  out.failures = std::exchange(new_rows_.failures, {});
  out.holdings = std::exchange(new_rows_.holdings, {});
  out.kinds = std::exchange(new_rows_.kinds, {});
  out.failure_holders = std::exchange(new_rows_.failure_holders, {});
  out.iterations = std::exchange(new_rows_.iterations, {});
  out.iteration_tensors = std::exchange(new_rows_.iteration_tensors, {});
  out.facts = std::exchange(new_rows_.facts, {});
  out.segments = std::exchange(new_rows_.segments, {});
  out.segment_blocks = std::exchange(new_rows_.segment_blocks, {});
  refusals_.take_changes(out.refusals);
}

}  // namespace gpumemtrace::aggregate
