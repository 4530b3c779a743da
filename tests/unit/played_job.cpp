#include "tests/unit/played_job.h"

#include "analyzer/input/load.h"
#include "trace/temporary_folder.h"
#include "trace/writer.h"

namespace gpumemtrace::testing {
namespace {

using trace::Action;
using trace::Kind;

constexpr trace::EntryPoint kModel{"Module.__call__", trace::Category::kOther, trace::Role::kModel},
    kStep{"Optimizer.step", trace::Category::kTrain, trace::Role::kStep};

constexpr int64_t kPassesUntilSteady = 5;

}  // namespace

std::string Report::verdicts() const {
  std::string text;
  for (const analyzer::Finding& finding : findings) {
    text.append(text.empty() ? "" : ", ").append(name_of(finding.verdict)).append(" at ");
    text += finding.lines.at(0).main_frame()->function.value_or("");
  }
  return text;
}

const analyzer::PhaseSummary& Report::phase(std::string_view name) const {
  for (const analyzer::PhaseSummary& summary : processes.at(0).phases) {
    if (summary.phase->name == name) return summary;
  }
  throw std::runtime_error("there is no phase " + std::string(name));
}

int64_t Report::peak_bytes() const {
  return processes.at(0).devices.at(0).layers.at(trace::Layer::kTensor).totals.peak_bytes;
}

std::optional<int64_t> Report::figure(const analyzer::Finding& finding, std::string_view name) const {
  for (const auto& [key, value] : words(finding).figures) {
    if (key == name) return value;
  }
  return std::nullopt;
}

Report PlayedJob::play(const Script& script, int64_t capacity, analyzer::Suppressions* suppressions) {
  PlayedJob job(capacity);
  int exit_status = 0;
  try {
    script(job);
  } catch (const OutOfMemory&) {
    exit_status = 1;
  }
  auto traces = std::make_unique<analyzer::Job>(job.finish(exit_status));
  return {analyzer::summarise(*traces, suppressions), std::move(traces)};
}

analyzer::Job PlayedJob::finish(int exit_status) {
  trace::Rows rows;
  ledger_.take_changes(true, rows);
  rows.frames = frames_;
  for (const auto& [device, bytes] : reserved_) rows.devices.push_back({device, "GPU", capacity_});
  rows.process.duration_ns = now_;
  rows.process.exited = true;
  rows.process.exit_status = exit_status;
  const TemporaryFolder folder;
  trace::Writer(folder.path() / "trace.db").commit(rows);
  return analyzer::load_job({folder.path()});
}

trace::StackId PlayedJob::stack_of(const std::string& line) {
  const int64_t id = std::ranges::find(frames_, line, &trace::Frame::function) - frames_.begin() + 1;
  if (id > std::ssize(frames_)) {
    frames_.push_back({id, "job.py", line, id});
    ledger_.add_stacks({{id, 0, id}});
  }
  return id;
}

void PlayedJob::apply(trace::Event event) {
  event.time_ns = now_ += 1000;
  event.thread = thread;
  event.no_grad = no_grad_;
  event.in_backward = in_backward_;
  if (is_memory(event)) event.detail = reserved_[event.device];
  ledger_.apply(event);
}

void PlayedJob::take(const std::string& line, int8_t device, int64_t bytes) {
  if (reserved_[device] + bytes > capacity_) {
    apply({.action = Action::kOutOfMemory, .device = device, .stack = stack_of(line), .bytes = bytes});
    facts["allowed_bytes"] = std::to_string(capacity_);
    take_inventory(device);
    find_holders(aggregate::Occasion::kFailure);
    in_backward_ = false;
    throw OutOfMemory();
  }
  reserved_[device] += bytes;
}

Address PlayedJob::reserve(const std::string& line, int64_t bytes) {
  take(line, 0, bytes);
  const Address address = std::exchange(next_address_, next_address_ + bytes);
  apply({.space = trace::Space::kDevice,
         .in_cache = true,
         .stack = stack_of(line),
         .address = address,
         .bytes = bytes,
         .api = "cudaMalloc"});
  return address;
}

Address PlayedJob::allocate(Tensor tensor) {
  if (!tensor.address) take(tensor.line, tensor.device, tensor.bytes);
  const Address address =
      tensor.address ? tensor.address : std::exchange(next_address_, next_address_ + tensor.bytes);
  apply({.device = tensor.device, .stack = stack_of(tensor.line), .address = address, .bytes = tensor.bytes});
  live_[address] = std::move(tensor);
  if (ledger_.take_growth_alert()) find_holders(aggregate::Occasion::kGrowth);
  return address;
}

void PlayedJob::free(Address address) {
  const Tensor& tensor = live_.at(address);
  if (!tensor.address) reserved_[tensor.device] -= tensor.bytes;
  apply({.action = Action::kFree, .device = tensor.device, .address = address});
  live_.erase(address);
}

void PlayedJob::free_all(Tensors& tensors) {
  for (const Address address : std::exchange(tensors, {})) free(address);
}

void PlayedJob::call(const trace::EntryPoint& entry, const std::function<void()>& body) {
  call({.action = Action::kEnter, .entry = &entry}, body);
}

void PlayedJob::call(trace::Event enter, const std::function<void()>& body) {
  apply(enter);
  try {
    body();
  } catch (const OutOfMemory&) {
    apply({.action = Action::kRaise});
    throw;
  }
  apply({.action = Action::kReturn});
}

void PlayedJob::begin_loop(const std::string& line) {
  std::vector<uint64_t>& open = open_loops_[thread];
  open.push_back(std::hash<std::string>()(line + std::to_string(open.empty() ? 0 : open.back())));
  apply({.action = Action::kLoopBegins,
         .stack = stack_of(line),
         .address = open.back(),
         .detail = static_cast<uint64_t>(trace::LoopKind::kStatement)});
}

void PlayedJob::next_iteration() {
  apply({.action = Action::kLoopsGoOn, .bytes = 1, .detail = open_loops_[thread].size()});
}

void PlayedJob::end_loop() {
  open_loops_[thread].pop_back();
  apply({.action = Action::kLoopsGoOn, .detail = open_loops_[thread].size()});
}

void PlayedJob::loop(const std::string& line, int64_t iterations, const std::function<void(int64_t)>& body) {
  begin_loop(line);
  try {
    for (int64_t iteration = 0; iteration < iterations; ++iteration) {
      if (iteration) next_iteration();
      body(iteration);
    }
  } catch (const OutOfMemory&) {
    end_loop();
    throw;
  }
  end_loop();
}

void PlayedJob::take_inventory(std::optional<int> failed_device) {
  aggregate::Inventory inventory{{}, {}, {facts.begin(), facts.end()}, failed_device};
  for (const auto& [address, tensor] : live_) {
    if (tensor.kind) inventory.entries.push_back({address, {*tensor.kind, "model", "float32", true}, true});
  }
  ledger_.add_inventory(inventory);
}

void PlayedJob::find_holders(aggregate::Occasion occasion) {
  std::vector<aggregate::HeldBlock> found;
  for (const aggregate::WantedBlock& block : ledger_.choose_blocks(occasion)) {
    const Tensor& tensor = live_.at(block.address);
    if (!tensor.holder.empty()) found.push_back({block.address, tensor.holder, tensor.traits, block.bytes});
  }
  ledger_.add_holders(occasion, found);
}

void PlayedJob::load_model(int64_t bytes, const trace::EntryPoint& entry) {
  layer_bytes_ = bytes / kLayers;
  weights_.clear();
  optimizer_state_.clear();
  call(entry, [&] {
    while (weights_.size() < kLayers)
      weights_.push_back(allocate({"weights", layer_bytes_, "model.weight", "module", Kind::kParameters}));
  });
}

void PlayedJob::drop_model() {
  free_all(weights_);
  free_all(optimizer_state_);
}

void PlayedJob::call_model(Mode mode, const std::function<void()>& body) {
  if (++passes_ == kPassesUntilSteady) {
    take_inventory(std::nullopt);
    find_holders(aggregate::Occasion::kSteadyState);
  }
  no_grad_ = mode.no_grad;
  const uint64_t seen = uint64_t{8} << trace::kInputElementsShift | uint64_t{8} << trace::kBatchSizeShift |
                        (mode.eval ? trace::kInEvalMode : 0) |
                        (facts.contains("optimizer") ? trace::kOptimizerExists : 0);
  call({.action = Action::kEnter, .address = weights_.at(0), .detail = seen, .entry = &kModel}, body);
  no_grad_ = false;
}

void PlayedJob::evaluate(int64_t activation_bytes, Mode mode) {
  call_model(mode, [&] { use("layer", activation_bytes); });
}

void PlayedJob::train_step(int64_t activation_bytes) {
  facts["optimizer"] = "Adam";
  facts["expected_gradient_bytes"] = std::to_string(kLayers * layer_bytes_);
  facts["expected_optimizer_bytes"] = std::to_string(kLayers * layer_bytes_ * 2);
  Tensors activations, gradients;
  call_model({.eval = false, .no_grad = false}, [&] {
    while (activations.size() < kLayers)
      activations.push_back(allocate({"layer", activation_bytes / kLayers}));
  });
  apply({.action = Action::kBackward});
  in_backward_ = true;
  for (const Address saved : activations) {
    gradients.push_back(allocate({.line = "gradients", .bytes = layer_bytes_, .kind = Kind::kGradients}));
    free(saved);
  }
  in_backward_ = false;
  call(kStep, [&] {
    while (optimizer_state_.size() < kLayers)
      optimizer_state_.push_back(
          allocate({"adam", 2 * layer_bytes_, "model.optimizer", "optimizer", Kind::kOptimizer}));
  });
  free_all(gradients);
}

}  // namespace gpumemtrace::testing
