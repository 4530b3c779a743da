// What the job is doing when it allocates, and what the memory is for.
#pragma once
#include <atomic>

#include "trace/named.h"

namespace gpumemtrace::trace {

enum class Category : uint8_t { kOther, kLoad, kPrepare, kTrain, kEval, kGenerate, kCheckpoint };
constexpr auto names_of(Category) {
  return names("other", "load", "prepare", "train", "eval", "generate", "checkpoint");
}

// These move or copy a model, and compute nothing.
constexpr bool is_copying(Category category) {
  return category == Category::kLoad || category == Category::kPrepare || category == Category::kCheckpoint;
}

enum class Stage : uint8_t { kNone, kForward, kBackward, kOptimizer, kGather, kCapture };
constexpr auto names_of(Stage) {
  return names("none", "forward", "backward", "optimizer", "gather", "capture");
}

// In training, what is computed between the model and backward is the loss.
constexpr bool is_part_of_pass(Category category, Stage stage, bool in_operation) {
  return stage == Stage::kForward || stage == Stage::kBackward || category == Category::kGenerate ||
         (category == Category::kTrain && !in_operation);
}

enum class Kind : uint8_t {
  kParameters,
  kGradients,
  kOptimizer,
  kActivations,
  kBuffers,
  kInputs,
  kWorkspace,
  kKvCache,
  kOther
};
constexpr auto names_of(Kind) {
  return names("parameters", "gradients", "optimizer", "activations", "buffers", "inputs", "workspace",
               "kv_cache", "other");
}

// What a call of an entry point means. python/agent/frameworks/entry_points.py explains all but NVTX's
// ranges.
enum class Role : uint8_t {
  kCall,
  kLoop,
  kIteration,
  kOperation,
  kBatch,
  kModel,
  kStep,
  kGather,
  kCaptureBegin,
  kCaptureEnd,
  kRange
};
constexpr auto names_of(Role) {
  return names("call", "loop", "iteration", "operation", "batch", "model", "step", "gather", "capture-begin",
               "capture-end", "range");
}

// Events point to one, so it must never be destroyed.
struct EntryPoint {
  const char* name;
  Category category;
  Role role;
};

// The NVTX ranges whose names differ only in their numbers. `name` is the first one's.
struct RangeName : EntryPoint {
  const char* pattern = nullptr;
  mutable std::atomic<bool> varies{false};
};

// The `entry` of the event that ends a range. That event has the `address` and `detail` of the one that began
// it: the thread and the domain for a range that was pushed, and its id and kStartedRange for the others.
inline constexpr EntryPoint kEndOfRange{"", Category::kOther, Role::kRange};
constexpr uint64_t kStartedRange = UINT64_MAX;

// A job can begin ranges for ever and end none. Beyond this many, the oldest is taken to have ended.
constexpr size_t kMostOpenRanges = 256;

constexpr bool is_range(const EntryPoint* entry) { return entry && entry->role == Role::kRange; }

// What the agent saw as a model was called: bits of the event's `detail`.
enum ModelCall : uint8_t { kInEvalMode = 1, kWithoutWeights = 2, kOptimizerExists = 4 };

// Above those bits are the elements of its first tensor, that tensor's length, and whether it holds tokens.
constexpr int kInputElementsShift = 3, kBatchSizeShift = 41, kHasTokensShift = 62;

struct ModelInput {
  int64_t batch_size = 0, elements = 0;
  bool has_tokens = false;
};

constexpr ModelInput input_in(uint64_t seen) {
  const auto bits = [&](int from, int to) {
    return static_cast<int64_t>(seen << (64 - to) >> (64 - to + from));
  };
  return {bits(kBatchSizeShift, kHasTokensShift), bits(kInputElementsShift, kBatchSizeShift),
          seen >> kHasTokensShift != 0};
}

// trace/loops.sql explains these.
enum class LoopKind : uint8_t { kStatement, kInOperation, kCalls };
constexpr auto names_of(LoopKind) { return names("statement", "in-operation", "calls"); }

}  // namespace gpumemtrace::trace
