// What a finding advises. analyzer/output/wording/remedies.cpp has each one's sentence, and its name in JSON.
#pragma once
#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>

namespace gpumemtrace::analyzer {

// clang-format off
enum class RemedyId : uint8_t {
  // Memory that is left over
  kRelease, kReleaseLoaded, kReleaseInNotebook, kReleaseRetained, kReleaseUnread, kDropGradients, kReleaseEachIteration,
  kReleaseInHandler, kLeaveExceptBlock, kCollectGarbage,
  // Leaks
  kKeepLess, kGatherOnCpu, kKeepLessPinned, kFreeOrReuse, kDeleteModels, kUnregisterAtexit,
  kDetachFinalizer, kRestoreHandler, kJoinThreads, kBreakCycle, kBreakNativeCycle, kBreakGraphCycle,
  kDropException, kRemoveHook, kDetach, kClearGradients, kCopyView, kDropCallback, kLimitCache,
  kLimitNativeCache, kClearLibraryVariable, kResetCompiler,
  kLowerBound, kShorterUnrolling, kBreakSavedCycle,
  // Spikes
  kSaveTrainableOnly, kSaveFromCpu, kFreeBeforeLoading, kFreeBeforeRunning, kLimitInput,
  kSmallerBatchInPhase, kReuseModel,
  // Work that does not fit
  kReleaseOutputs, kDropGradientsEarly, kNoGrad, kAutocastCache, kFusedOptimizer, kForLoopOptimizer,
  kSyncEachBatch, kChunkedLoss, kChunkTensor, kCheckpointing, kSmallerBatch, kSmallerOptimizer,
  kBfloat16Weights, kQuantizedWeights, kAdapters, kShorterInput, kShard, kShardFurther,
  kWrapPolicy, kSpreadModel, kSmallerTensors, kTakeLess, kPinLess,
  // PyTorch's cache
  kExpandableSegments, kLongLivedFirst, kLargestInputFirst, kReuseStream, kCaptureIntoOnePool,
  kShareGraphPool, kEmptyCache, kAllowEmptyingCache, kLeaveRoom,
  // Other processes and GPUs
  kFreeGpu, kGpuForEachProcess, kGpuForEachRank, kSetDeviceFirst, kNameDevice, kMapLocation,
  kKeepModelSpread, kRebalance,
  // Savings that save nothing
  kTrainingMode, kCallCheckpoint, kCheckpointEachBlock, kSeveralSegments, kStartMoreRanks,
  // The host's memory
  kFewerPinnedTensors, kProfileHeap, kPrefetchLess, kFewerWorkers, kRaiseCgroupLimit, kLargerHost,
  // One framework's, by the table in frameworks.cpp
  kFreeAccelerator, kLeaveOutOfPrepare, kEvalAccumulation, kReuseCommunicator, kFewerFftPlans,
  kFreeCupyArrays, kNoPreallocation,
  // vLLM's, which vllm.cpp puts in order and gives their flags
  kVllmRaiseUtilization, kVllmWhatIsFree, kVllmSmallerCache, kVllmPostpone, kVllmLargerCache, kVllmMaxModelLen,
  kVllmCacheDtype, kVllmSmallerStep, kVllmEager, kVllmMoreGpus, kVllmQuantize, kVllmLargerGpu,
  kCount
};
// clang-format on

// Whether its saving comes from a replay of the job's iterations. The others free what their finding has
// counted.
constexpr bool is_replayed(RemedyId id) {
  return id >= RemedyId::kReleaseOutputs && id <= RemedyId::kShardFurther;
}

// What a remedy asks of the user.
enum class Cost : uint8_t {
  kNothing,
  kLittleTime,
  kTime,
  kLittlePrecision,
  kPrecision,
  kOtherTask,
  kHardware
};

constexpr Cost cost_of(RemedyId id) {
  using enum RemedyId;
  switch (id) {
    case kSyncEachBatch:
    case kChunkedLoss:
    case kChunkTensor:
      return Cost::kLittleTime;
    case kCheckpointing:
    case kSmallerBatch:
      return Cost::kTime;
    case kSmallerOptimizer:
      return Cost::kLittlePrecision;
    case kBfloat16Weights:
    case kQuantizedWeights:
      return Cost::kPrecision;
    case kAdapters:
    case kShorterInput:
      return Cost::kOtherTask;
    case kShard:
    case kShardFurther:
    case kSpreadModel:
      return Cost::kHardware;
    default:
      return Cost::kNothing;
  }
}

enum class Framework : uint8_t {
  kTorch,
  kTransformers,
  kGenerate,
  kTrainer,
  kTrainerEvaluating,
  kTrl,
  kPeft,
  kDiffusers,
  kTimm,
  kAccelerate,
  kLightning,
  kDeepSpeed,
  kFloat16,  // mixed precision
  kCrossEntropy,
  kFsdp2
};
using Frameworks = std::bitset<static_cast<size_t>(Framework::kFsdp2) + 1>;

struct Remedy {
  RemedyId id;
  std::optional<int64_t> saves_bytes{};
  Frameworks frameworks{};  // in use, whose flag it names
  int64_t batch_size = 0;
  std::string layer{};              // the class of the model's repeated blocks
  std::optional<bool> is_enough{};  // alone, for a job that failed
  bool is_of_lower_bound = false;   // so the job's real peak, and the saving, may be higher
  bool lacks_host_room = false;     // so it must be done without offloading
  std::string flags{};              // with their values, if a rule has worked those out

  // Whether it would move those bytes to the host.
  bool offloads() const {
    using enum RemedyId;
    constexpr std::array kOffloading{kRelease,      kReleaseLoaded,   kKeepLess,          kGatherOnCpu,
                                     kDeleteModels, kSaveFromCpu,     kFreeBeforeLoading, kFreeBeforeRunning,
                                     kSpreadModel,  kEvalAccumulation};
    return std::ranges::find(kOffloading, id) != kOffloading.end();
  }
};

}  // namespace gpumemtrace::analyzer
