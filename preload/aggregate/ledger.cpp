#include "preload/aggregate/ledger.h"

#include <utility>

namespace gpumemtrace::aggregate {

using trace::Action;
using trace::Event;
using trace::Space;

static bool is_of_tensor(const Event& event) {
  return event.space == Space::kTensor &&
         (event.action == Action::kAllocate || event.action == Action::kFree);
}

void Ledger::apply(const Event& event) {
  is_of_tensor(event) && !event.at_teardown && held_back_.empty() ? apply_to_tensor(event)
                                                                  : apply_in_order(event);
}

// An interpreter that shuts down frees all that the job held, which would leave nothing to say about its end.
// So those frees count only if something is allocated after them.
void Ledger::apply_in_order(const Event& event) {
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
  frees_in_backward_ = event.in_backward;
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
      return failures_.add_refusal(event);
    case Action::kOutOfMemory:
      accounts_.set_total(event.device, trace::Layer::kReserved, reserved_bytes(event), event.time_ns);
      return failures_.add_out_of_memory(event);
    case Action::kWorkspace:
      return mark_workspace(event);
    case Action::kMark:
      return;
    case Action::kEnter:
    case Action::kReturn:
    case Action::kRaise:
    case Action::kBackward:
      return follow_call(event);
    case Action::kLoopBegins:
    case Action::kLoopsGoOn:
      return loops_.apply(event, phases_.progress().allocations, event.time_ns);
  }
}

void Ledger::follow_call(const Event& event) {
  const int64_t before = phases_.model_iterations();
  if (!tally_.follow(event)) phases_.apply(event);
  if (phases_.model_iterations() != before) iterations_.begin(phases_.progress());
  if (event.action == Action::kEnter && event.entry->role == trace::Role::kModel)
    iterations_.note_model_call(event.detail);
  loops_.count_work(event, phases_.progress().allocations);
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
  const auto [site, history, layer] =
      accounts_.allocate(event, context, loops_.count_allocation(event, number), number);
  *block = {.site = site.id,
            .bytes = event.bytes,
            .born_ns = event.time_ns,
            .number = number,
            .module = is_tensor ? node_owners_.module_of(event) : nullptr,
            .owner = is_tensor ? 0 : event.detail,
            .passes = static_cast<uint32_t>(progress.passes),
            .backwards = static_cast<uint32_t>(progress.backwards),
            .thread = event.thread,
            .backing = event.backing,
            .is_activation = context.is_part_of_pass(),
            .no_grad = event.no_grad};
  if (is_tensor) {
    phases_.raise_tensor_bytes(event, layer.live_bytes);
    block->node = event.in_node ? event.node : nullptr;
    peaks_.note_allocation(site, layer.live_bytes, progress);
    iterations_.note_allocation(site, layer.live_bytes);
  } else if (layer.layer == trace::Layer::kDriver) {
    phases_.set_driver_bytes(event.device, layer.live_bytes);
  }
  phases_.follow_site(site, event.thread);
  if (tally_.is_open() && event.space != Space::kMeasured) tally_.add(*block, site);
  if (suspects_.has_doubled(site, history) || suspects_.has_settled(progress)) growth_alert_ = true;
  if (is_asked_for) visits_.record(event.thread, event.stack);
  events_.record(event.time_ns, site.id, event.address, event.bytes);
  failures_.note_allocation(event, is_asked_for);
}

void Ledger::on_change(uint64_t address, const Block& block, int64_t bytes, bool ends, int64_t time_ns) {
  const auto [site, history, layer] =
      ends ? accounts_.release(block.site, -bytes, time_ns, frees_in_backward_, loops_.open_on(block.thread))
           : accounts_.resize(block.site, bytes, time_ns);
  if (ends && block.is_workspace) accounts_.remove_workspace(block.site, -bytes);
  if (layer.layer == trace::Layer::kTensor) [[likely]] {
    phases_.lower_tensor_bytes(layer.device, layer.live_bytes);
    peaks_.note_release(layer.device, address, block);
    iterations_.note_release(layer, block, phases_.progress().allocations);
  } else if (layer.layer == trace::Layer::kDriver) {
    phases_.set_driver_bytes(layer.device, layer.live_bytes);
  }
  if (tally_.is_open() && ends) tally_.release(block, site);
  events_.record(time_ns, block.site, address, bytes);
}

// Each thread has workspaces of its own. Further ones, as for ever more streams, are growth.
void Ledger::mark_workspace(const Event& event) {
  constexpr size_t kMostRemembered = 1 << 16;
  Block* block = blocks(Space::kTensor).find(event.address);
  if (!block || block->is_workspace) return;
  block->is_workspace = true;
  if (first_workspaces_.size() == kMostRemembered) first_workspaces_.clear();
  const int64_t iteration = phases_.iteration_of(event);
  const bool is_first =
      first_workspaces_.try_emplace({block->site, event.thread}, iteration).first->second == iteration;
  block->label = kinds_.number_of({trace::Kind::kWorkspace, "cuBLAS"});
  accounts_.add_workspace(block->site, block->bytes,
                          !is_first && accounts_.history(block->site).workspace_bytes() > 0);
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

bool Ledger::add_sample(const DeviceSample& sample, bool is_at_failure) {
  if (holds_back_driver_) return false;
  return readings_.add(sample, is_at_failure ? failures_.open_failure_on(sample.device) : 0);
}

void Ledger::add_holders(Occasion occasion, const std::vector<HeldBlock>& found) {
  suspects_.add(found);
  if (occasion == Occasion::kFailure) failures_.add_holders(found);
}

void Ledger::add_inventory(const Inventory& inventory) {
  // The inventory no longer meets a model that has been deleted, though a graph may keep its weights.
  for (auto& [address, block] : blocks(Space::kTensor).all()) {
    if (block.use == Use::kNow) block.use = Use::kOver;
  }
  std::map<int64_t, std::map<uint64_t, int64_t>> in_use;
  for (const Inventory::Entry& entry : inventory.entries) {
    Block* block = blocks(Space::kTensor).find(entry.address);
    if (!block) continue;
    block->label = kinds_.number_of(entry.label);
    if (entry.module) block->module = entry.module;
    if (entry.label.kind == trace::Kind::kKvCache && !entry.in_use) continue;
    if (entry.label.kind == trace::Kind::kGradients && entry.label.trainable == false)
      block->use = Use::kOver;
    if (entry.in_use) block->use = Use::kNow;
    if (block->use == Use::kNone && entry.label.kind != trace::Kind::kInputs) block->use = Use::kNotYet;
    in_use[block->site][entry.address] = entry.in_use ? block->bytes : 0;
  }
  for (const auto& [site, sizes] : in_use) {
    int64_t bytes = 0;
    for (const auto& [address, size] : sizes) bytes += size;
    accounts_.note_use(site, bytes);
  }
  modules_.learn(inventory.modules);
  kinds_.learn();
  peaks_.mark_changed();
  failures_.add_inventory(inventory);
}

void Ledger::take_changes(bool final, trace::Rows& out) {
  failures_.take_changes(out);
  const bool exact = final || !out.failures.empty() || !out.facts.empty();
  phases_.take_changes(out);
  loops_.take_changes(out);
  constexpr int64_t kExactHistoryEvery = 64;
  accounts_.take_changes(exact || ++commits_ % kExactHistoryEvery == 0, out);
  for (const int device : peaks_.take_changes(exact, out.peaks)) kinds_.list_peak(peaks_, device, out.kinds);
  kinds_.take_changes(out);
  if (final) iterations_.begin(phases_.progress());
  iterations_.take_changes(final || !out.failures.empty(), out);
  modules_.take_changes(out.modules);
  suspects_.take_changes(out);
  visits_.take_changes(exact, out.stacks);
  events_.take_changes(out);
  readings_.take_changes(out);
}

}  // namespace gpumemtrace::aggregate
