#include "preload/fold/ledger.h"

#include <algorithm>
#include <utility>

#include "preload/fold/segment_map.h"

namespace gpumemtrace::fold {

using trace::Action;
using trace::Event;
using trace::Space;

static bool is_of_tensor(const Event& event) {
  return event.space == Space::kTensor &&
         (event.action == Action::kAllocate || event.action == Action::kFree);
}

void Ledger::apply(const Event& event) {
  is_of_tensor(event) && !event.at_teardown && held_back_.empty() ? apply_to_tensor(event)
                                                                  : apply_in_turn(event);
}

// An interpreter that shuts down frees all that the job held, which would leave nothing to say about its end.
// So those frees count only if something is allocated after them.
void Ledger::apply_in_turn(const Event& event) {
  const bool is_job_at_work = is_request(event) && layer_of(event) != trace::Layer::kProcess;
  if (event.at_teardown && is_memory(event) && !is_job_at_work) {
    holds_back_driver_ |= event.space != Space::kTensor && event.space != Space::kHost &&
                          event.action != Action::kRetain && event.action != Action::kMap;
    return held_back_.push_back(event);
  }
  if (!is_memory(event)) return dispatch(event);
  for (const Event& earlier : held_back_) dispatch(earlier);
  held_back_.clear();
  holds_back_driver_ = false;
  dispatch(event);
}

// PyTorch's lock keeps these in order, so their times are not compared.
void Ledger::apply_to_tensor(const Event& event) {
  phases_.advance_to(event.time_ns);
  accounts_.set_total(event.device, trace::Layer::kReserved, reserved_bytes(event), event.time_ns);
  if (event.action == Action::kAllocate) return allocate(event);
  Block* block = blocks(Space::kTensor).find(event.address);
  if (!block) return;
  on_change(event.address, *block, -block->bytes, true, event.time_ns);
  blocks(Space::kTensor).remove(*block);
}

void Ledger::dispatch(const Event& event) {
  if (is_of_tensor(event)) return apply_to_tensor(event);
  phases_.advance_to(event.time_ns);
  switch (event.action) {
    case Action::kAllocate:
    case Action::kResize:
    case Action::kFree:
    case Action::kRetain:
    case Action::kMap:
    case Action::kUnmap:
    case Action::kContextEnd:
      return is_request(event) ? allocate(event) : memory_.apply(event);
    case Action::kRefusal:
      return refuse(event);
    case Action::kOutOfMemory:
      accounts_.set_total(event.device, trace::Layer::kReserved, reserved_bytes(event), event.time_ns);
      refusals_.note_failure(event);
      withdraw_refusal();
      return fail(event);
    case Action::kWorkspace:
      return mark_workspace(event.address);
    case Action::kMark:
      return;
    case Action::kEnter:
    case Action::kReturn:
    case Action::kRaise:
    case Action::kBackward:
      if (!tally_.follow(event)) phases_.apply(event);
      return;
  }
}

void Ledger::allocate(const Event& event) {
  Block* block = memory_.make_room(event);
  if (!block) return;
  const Context context = phases_.context_of(event);
  const bool is_tensor = event.space == Space::kTensor;
  const trace::Progress& progress = phases_.progress();
  // Contexts and code are a side effect of the job's work, and no measure of its progress.
  const bool is_asked_for = layer_of(event) != trace::Layer::kProcess;
  const int64_t number = is_asked_for ? phases_.count_allocation() : progress.allocations;
  const auto [site, history, layer] = accounts_.allocate(event, context, number);
  *block = {.site = site.id,
            .bytes = event.bytes,
            .born_ns = event.time_ns,
            .number = number,
            .module = is_tensor ? event.module : nullptr,
            .owner = is_tensor ? 0 : event.detail,
            .passes = static_cast<uint32_t>(progress.passes),
            .backwards = static_cast<uint32_t>(progress.backwards),
            .backing = event.backing,
            .is_activation = context.is_part_of_pass(),
            .no_grad = event.no_grad};
  if (is_tensor) {
    phases_.raise_tensor_bytes(event, layer.live_bytes);
    kinds_.note_allocation(event.device, layer.live_bytes, progress);
  } else if (layer.layer == trace::Layer::kDriver) {
    phases_.set_driver_bytes(event.device, layer.live_bytes);
  }
  phases_.follow_site(site, event.thread);
  if (tally_.is_open() && event.space != Space::kMeasured) tally_.add(*block, site);
  if (suspects_.has_doubled(site, history)) growth_alert_ = true;
  if (is_asked_for) visits_.record(event.thread, event.stack);
  events_.record(event.time_ns, site.id, event.address, event.bytes);
  since_refusal_.allocations += is_asked_for && event.thread == since_refusal_.thread;
  if (refusals_.note_success(event)) withdraw_refusal();
}

void Ledger::on_change(uint64_t address, const Block& block, int64_t bytes, bool ends, int64_t time_ns) {
  const auto [site, history, layer] =
      ends ? accounts_.release(block.site, -bytes, time_ns) : accounts_.resize(block.site, bytes, time_ns);
  if (ends && block.is_workspace) accounts_.remove_workspace(block.site, -bytes);
  if (layer.layer == trace::Layer::kTensor) [[likely]] {
    phases_.lower_tensor_bytes(layer.device, layer.live_bytes);
    kinds_.note_release(layer.device, block);
  } else if (layer.layer == trace::Layer::kDriver) {
    phases_.set_driver_bytes(layer.device, layer.live_bytes);
  }
  if (tally_.is_open() && ends) tally_.release(block, site);
  events_.record(time_ns, block.site, address, bytes);
}

void Ledger::mark_workspace(uint64_t address) {
  Block* block = blocks(Space::kTensor).find(address);
  if (!block || std::exchange(block->is_workspace, true)) return;
  block->label = kinds_.number_of({trace::Kind::kWorkspace, "cuBLAS"});
  accounts_.add_workspace(block->site, block->bytes);
  tally_.leave_out(*block, accounts_.site(block->site));
}

void Ledger::for_blocks_in_use(const std::function<void(uint64_t, const Block&, const trace::Site&)>& visit) {
  for (const Space space : {Space::kTensor, Space::kDevice, Space::kHandle, Space::kArray}) {
    for (const auto& [address, block] : blocks(space).all()) {
      const trace::Site& row = accounts_.site(block.site);
      if (is_in_use(row.layer, row.in_cache)) visit(address, block, row);
    }
  }
}

Gaps Ledger::survey_segments(int64_t failure, int device) {
  std::vector<Extent> segments = memory_.extents(), tensors;
  std::erase_if(segments, [&](const Extent& extent) {
    const trace::Site& site = accounts_.site(extent.site);
    return site.device != device || !site.in_cache;
  });
  for (const auto& [address, block] : blocks(Space::kTensor).all()) {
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

// PyTorch tells when it gives up. No other caller does, so its refusal stands as a failure until the job
// shows otherwise.
void Ledger::refuse(Event event) {
  accounts_.count_refusal(event);
  // Nor does PyTorch with its cache turned off.
  event.in_cache &= event.backing == trace::Backing::kPool ||
                    accounts_.live_bytes(event.device, trace::Layer::kReserved) > 0;
  if (is_refusal_open() && has_outlived_refusal()) withdraw_refusal();
  refusals_.add(event, phases_.progress());
  if (event.in_cache) return;
  fail(event);
  since_refusal_ = {event.thread};
}

// Other threads work on while the one that was refused ends the job, but not for long.
bool Ledger::has_outlived_refusal() const {
  constexpr int64_t kEndlessWork = 100'000;
  trace::Progress now = phases_.progress();
  const trace::Progress& then = last_failure_.progress;
  if (now.allocations - then.allocations < kEndlessWork)
    now.allocations = then.allocations + since_refusal_.allocations;
  return now.has_gone_on_since(then);
}

void Ledger::withdraw_refusal() {
  if (!is_refusal_open()) return;
  refusals_.settle_others();
  forget_failure(last_failure_.id);
  last_failure_.recovered = true;
  new_rows_.failures.push_back(last_failure_);
}

void Ledger::forget_failure(int64_t id) {
  const auto is_replaced = [&](const auto& row) { return row.failure == id; };
  std::erase_if(new_rows_.failures, [&](const trace::Failure& failure) { return failure.id == id; });
  std::erase_if(new_rows_.holdings, is_replaced);
  std::erase_if(new_rows_.facts, is_replaced);
  std::erase_if(new_rows_.kinds, is_replaced);
  std::erase_if(new_rows_.segments, is_replaced);
  std::erase_if(new_rows_.segment_blocks, is_replaced);
  readings_.forget(id);
  events_.forget(id);
}

// A search for a batch size can fail thousands of times, so the last place goes to the latest failure.
void Ledger::fail(const Event& event) {
  const bool is_refusal = event.action == Action::kRefusal;
  const int64_t id = is_refusal ? std::min(failure_count_, kMaxStoredFailures) + 1
                                : std::min(++failure_count_, kMaxStoredFailures);
  forget_failure(id);
  const Context context = phases_.context_of(event);
  Gaps gaps = survey_segments(id, event.device);
  last_failure_ = {id,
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
  if (is_refusal) last_failure_.api = event.api;
  new_rows_.failures.push_back(last_failure_);
  for (int64_t site = 1; site <= accounts_.site_count(); ++site) {
    const trace::Site& row = accounts_.site(site);
    if (row.live_bytes == 0) continue;
    new_rows_.holdings.push_back({id, site, row.live_bytes, row.live_blocks(), gaps.stranded_by_site[site]});
  }
  list_kinds_at_failure();
  events_.keep_recent_for(id);
}

bool Ledger::add_look(const Look& look, bool is_at_failure) {
  if (holds_back_driver_) return false;
  is_at_failure &= last_failure_.device == look.device && !last_failure_.recovered;
  return readings_.add(look, is_at_failure ? last_failure_.id : 0);
}

void Ledger::list_kinds_at_failure() {
  std::erase_if(new_rows_.kinds,
                [&](const trace::KindShare& share) { return share.failure == last_failure_.id; });
  kinds_.list_now(last_failure_, new_rows_.kinds);
}

void Ledger::add_census(const Census& census) {
  std::map<int64_t, std::map<uint64_t, int64_t>> in_use;
  for (const Census::Entry& entry : census.entries) {
    Block* block = blocks(Space::kTensor).find(entry.address);
    if (!block) continue;
    block->label = kinds_.number_of(entry.label);
    in_use[block->site][entry.address] = entry.in_use ? block->bytes : 0;
  }
  for (const auto& [site, sizes] : in_use) {
    int64_t bytes = 0;
    for (const auto& [address, size] : sizes) bytes += size;
    accounts_.note_use(site, bytes);
  }
  kinds_.learn(census);
  const bool is_at_failure = last_failure_.id && census.failed_device == last_failure_.device;
  if (is_at_failure) list_kinds_at_failure();
  for (const auto& [name, value] : census.facts) {
    new_rows_.facts.push_back({trace::kNoFailure, name, value});
    if (is_at_failure) new_rows_.facts.push_back({last_failure_.id, name, value});
  }
}

void Ledger::take_changes(bool final, trace::Rows& out) {
  if (is_refusal_open() && has_outlived_refusal()) withdraw_refusal();
  out.process.failures = failure_count_ + is_refusal_open();
  out.failures = std::exchange(new_rows_.failures, {});
  out.holdings = std::exchange(new_rows_.holdings, {});
  out.kinds = std::exchange(new_rows_.kinds, {});
  out.facts = std::exchange(new_rows_.facts, {});
  out.segments = std::exchange(new_rows_.segments, {});
  out.segment_blocks = std::exchange(new_rows_.segment_blocks, {});
  const bool exact = final || !out.failures.empty() || !out.facts.empty();
  phases_.take_changes(out);
  constexpr int64_t kExactHistoryEvery = 64;
  accounts_.take_changes(exact || ++commits_ % kExactHistoryEvery == 0, out);
  kinds_.take_changes(exact, out);
  suspects_.take_changes(out.holders);
  visits_.take_changes(exact, out.stacks);
  events_.take_changes(out);
  readings_.take_changes(out);
  refusals_.take_changes(out.refusals);
}

}  // namespace gpumemtrace::fold
