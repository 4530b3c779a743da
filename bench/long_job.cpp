// Writes the trace of a long training job without waiting for one: long_job FILE ALLOCATIONS LEAKED_BLOCKS
//
// The events are made up, and the ledger, its heap and the writer are the recorder's own. The job is a hard
// one to aggregate: thousands of deep stacks, another batch length in each step, evaluations, checkpoints and
// a slow leak.
#include <fmt/format.h>

#include <random>

#include "preload/aggregate/ledger.h"
#include "trace/writer.h"

namespace gpumemtrace::bench {
namespace {

using trace::Action;
using trace::Category;
using trace::Role;

constexpr int kPlaces = 1000, kLibraryDepth = 30, kLibraryFrames = 1500, kOwnFrames = 40;
constexpr int64_t kMiB = 1 << 20, kEventNs = 15'000, kEventsPerCommit = 1'000'000;
constexpr trace::EntryPoint kLoad{"from_pretrained", Category::kLoad, Role::kOperation},
    kSave{"Accelerator.save_state", Category::kCheckpoint, Role::kOperation},
    kModel{"Module.__call__", Category::kOther, Role::kModel},
    kStep{"Optimizer.step", Category::kTrain, Role::kStep};

class LongJob {
 public:
  explicit LongJob(const char* path) : writer_(path) {
    for (int64_t id = 1; id <= kOwnFrames + kLibraryFrames; ++id) {
      const std::string file = id <= kOwnFrames
                                   ? "/project/train.py"
                                   : fmt::format("/venv/site-packages/models/part_{}/modeling.py", id % 50);
      frames_.push_back(
          {id, file, fmt::format("function_{}", id / 4), id,
           fmt::format("hidden_states = self.layer_{}(hidden_states, attention_mask=mask)", id)});
    }
    for (auto* places : {&weights_, &forward_, &backward_}) {
      while (places->size() < kPlaces) places->push_back(new_stack(places->empty() ? 0 : places->back()));
    }
    leak_ = new_stack(0);
    copy_ = new_stack(0);
    ledger_.add_stacks(stacks_);
  }

  void run(int64_t allocations, int64_t leaked_blocks) {
    call(kLoad, 0, [&] { take_all(weights_, 8 * kMiB); });
    for (int64_t step = 1, leaked = 0; allocations_ < allocations; ++step) {
      train();
      for (; leaked < leaked_blocks * allocations_ / allocations; ++leaked) take(leak_, kMiB / 4);
      if (step % 200 == 0) evaluate();
      if (step % 1000 == 0) call(kSave, 0, [&] { give_back({take(copy_, 30'000 * kMiB)}); });
    }
    commit(true);
  }

 private:
  // It shares its outer frames with `sibling`, as the layers of one model do.
  trace::StackId new_stack(trace::StackId sibling) {
    const bool is_related = sibling && random_() % 50;
    int64_t node = is_related ? sibling : add_node(0, 1 + random_() % kOwnFrames);
    const int depth = is_related ? 1 + static_cast<int>(random_() % 8) : kLibraryDepth;
    for (int level = 0; is_related && level < depth; ++level) node = stacks_[node - 1].parent;
    for (int level = 0; level < depth; ++level)
      node = add_node(node, 1 + kOwnFrames + random_() % kLibraryFrames);
    return node;
  }

  int64_t add_node(int64_t parent, uint64_t frame) {
    return stacks_.emplace_back(trace::Stack{std::ssize(stacks_) + 1, parent, static_cast<int64_t>(frame)})
        .id;
  }

  void apply(trace::Event event) {
    event.time_ns = now_ns_ += kEventNs;
    event.no_grad = is_evaluating_;
    ledger_.apply(event);
    if (now_ns_ % (kEventNs * kEventsPerCommit) == 0) commit(false);
  }

  void call(const trace::EntryPoint& entry, uint64_t detail, const std::function<void()>& body) {
    apply({.action = Action::kEnter, .address = 1, .detail = detail, .entry = &entry});
    body();
    apply({.action = Action::kReturn});
  }

  struct Held {
    uint64_t address;
    int64_t bytes;
  };

  Held take(trace::StackId stack, int64_t bytes, bool in_backward = false) {
    live_bytes_ += bytes;
    reserved_bytes_ = std::max<uint64_t>(reserved_bytes_, live_bytes_);
    const auto address = static_cast<uint64_t>(++allocations_);
    apply({.in_backward = in_backward,
           .stack = stack,
           .address = address,
           .bytes = bytes,
           .detail = reserved_bytes_});
    return {address, bytes};
  }

  std::vector<Held> take_all(const std::vector<trace::StackId>& places, int64_t bytes,
                             bool in_backward = false) {
    std::vector<Held> blocks;
    blocks.reserve(places.size());
    for (const trace::StackId stack : places)
      blocks.push_back(take(stack, bytes + int64_t{stack} % 64 * 512, in_backward));
    return blocks;
  }

  void give_back(const std::vector<Held>& blocks) {
    for (const Held& block : blocks) {
      live_bytes_ -= block.bytes;
      apply({.action = Action::kFree, .address = block.address, .detail = reserved_bytes_});
    }
  }

  std::vector<Held> forward(uint64_t mode) {
    std::vector<Held> activations;
    const auto length = static_cast<int64_t>(256 + random_() % 768);
    call(kModel, mode | trace::kOptimizerExists, [&] { activations = take_all(forward_, length * 16384); });
    return activations;
  }

  void train() {
    const std::vector<Held> activations = forward(0);
    apply({.action = Action::kBackward});
    const std::vector<Held> gradients = take_all(backward_, 8 * kMiB, true);
    give_back(activations);
    call(kStep, 0, [] {});
    give_back(gradients);
  }

  void evaluate() {
    is_evaluating_ = true;
    for (int batch = 0; batch < 20; ++batch) give_back(forward(trace::kInEvalMode));
    is_evaluating_ = false;
  }

  void commit(bool final) {
    trace::Rows rows;
    rows.process = {
        .pid = 1000, .host = "bench", .command = "python train.py", .duration_ns = now_ns_, .exited = final};
    rows.devices.push_back({0, "Simulated GPU", kMiB * 80 * 1024});
    rows.frames = std::exchange(frames_, {});
    ledger_.take_changes(final, rows);
    writer_.commit(rows);
  }

  trace::Writer writer_;
  std::mt19937_64 random_;
  aggregate::Ledger ledger_{false};
  std::vector<trace::Frame> frames_;
  std::vector<trace::Stack> stacks_;
  std::vector<trace::StackId> weights_, forward_, backward_;
  trace::StackId leak_ = 0, copy_ = 0;
  int64_t now_ns_ = 0, allocations_ = 0, live_bytes_ = 0;
  uint64_t reserved_bytes_ = 0;
  bool is_evaluating_ = false;
};

}  // namespace
}  // namespace gpumemtrace::bench

int main(int count, char** words) try {
  if (count != 4) throw std::invalid_argument("usage: long_job FILE ALLOCATIONS LEAKED_BLOCKS");
  gpumemtrace::bench::LongJob(words[1]).run(std::stoll(words[2]), std::stoll(words[3]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
