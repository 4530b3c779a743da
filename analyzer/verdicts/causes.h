// What each rule has found, beyond what all findings have. analyzer/output/wording/ puts these into words.
// They outlive the trace's sites, stacks and frames, and so hold no pointers.
#pragma once
#include <variant>

#include "analyzer/model/failure.h"
#include "analyzer/model/growth.h"
#include "analyzer/model/vllm.h"
#include "analyzer/verdicts/remedy.h"

namespace gpumemtrace::analyzer {
namespace causes {

struct Leak {
  struct Room {
    int64_t limit_bytes, iterations_left;
  };
  struct InnocentPhase {
    int64_t phase, bytes_after_first_call;
  };

  GrowthShape shape = GrowthShape::kRising;
  bool is_fault = true, is_one_round = false;
  int64_t full_bytes = 0, caught_errors = 0;
  std::optional<int64_t> percent_at_failure{};
  std::optional<Room> room{};
  std::vector<InnocentPhase> innocent_phases{};
};

struct Retained {
  struct Shortfall {
    int64_t bytes;
    bool is_estimated;
    int64_t percent;  // that is left over, of the tensors
  };
  trace::Age since;
  bool is_at_failure, is_model;
  std::optional<Shortfall> shortfall{};  // that it would have covered
};

struct Spike {
  struct FrozenModel {
    int64_t frozen_bytes, trainable_bytes;
  };
  struct SecondCopy {
    std::string model;
    int64_t bytes;
  };
  struct OddBatch {
    Shape shape, usual;
  };

  trace::Category steady_category;
  int64_t steady_peak_bytes;
  bool fell_back;
  std::optional<int64_t> copied_bytes{};  // by a phase that saves or loads
  bool is_in_state_dict = false;
  std::optional<FrozenModel> copied_model{};
  std::optional<OddBatch> odd_batch{};
  std::optional<SecondCopy> second_copy{};
};

struct Need {
  int64_t bytes;
  bool is_estimated;                     // or else it is a lower bound
  std::optional<int64_t> limit_bytes{};  // which it exceeds by the finding's bytes
  bool is_forward_unfinished = false;
  std::optional<FixedCosts> fixed{};
  int64_t layers_to_come = 0, kv_cache_to_come = 0;
  int64_t unsynced_bytes = 0, unmoved_bytes = 0, outsize_request_bytes = 0;
  bool exceeds_without_batch = false;
  std::optional<Shape> single_input{};
  int64_t largest_batch = 0;                // if any is known to fit
  std::vector<RemedyId> enough_together{};  // if none is alone
};

// If the verdict is `starved`, the finding's bytes lay idle in PyTorch's cache.
struct Refusal {
  Request request;
  std::optional<int64_t> free_bytes;
  std::optional<int64_t> stranded_bytes{};  // if they keep empty_cache() from helping
};

struct CrowdedOut {
  struct Neighbour : trace::Neighbour {
    bool is_of_job = false;
    std::optional<int64_t> rank{};
  };

  int64_t capacity_bytes;
  bool is_upper_bound, has_hosts_pids;
  std::vector<Neighbour> neighbours{};
  int64_t unlisted_bytes = 0;  // if they are most of it
};

struct FreePieces {
  enum class Reason : uint8_t { kPinnedSegments, kCacheNotEmptied, kOtherPools };

  int64_t requested_bytes, largest_free_bytes;
  Reason reason = Reason::kPinnedSegments;
};

struct OverReserved {
  enum class Reason : uint8_t { kGraphPools, kGrowingTensors, kNewSegments };

  int64_t reserved_bytes, tensor_bytes;
  // Of the line that reserved the most.
  int64_t segments = 0, early_segment_bytes = 0, late_segment_bytes = 0;
  Reason reason = Reason::kNewSegments;
};

struct Move {
  int64_t source_gpus;
};

struct SharedGpu {
  int64_t visible_gpus;
};

struct Imbalance {
  int64_t held_bytes, most_elsewhere_bytes;
};

// A finding of the tensors' layer has tensors there, and any other only a context.
struct Stray {
  enum class Owner : uint8_t { kRank, kLocalRankZero, kEveryRank };

  Owner owner;
  int64_t rank = 0, context_bytes = 0;
};

struct CheckpointingNeverRan {
  int64_t kept_bytes, modules, modules_in_eval;
};

struct OneSegment {
  int64_t recomputed_bytes;
};

struct NothingRecomputed {
  int64_t kept_bytes;
};

struct OneShard {
  int64_t state_bytes;
  std::optional<std::string> sharding;
};

struct VllmRefusal {
  Vllm vllm;
};

struct VllmFailure {
  Vllm vllm;  // with the KV cache that it had then
  VllmPhase phase;
  int64_t predicted_weight_bytes = 0;
};

struct HostExhausted {
  trace::HostMemory memory;
  bool was_killed;  // or else another process of the job was
  // What grew much.
  std::optional<int64_t> pinned_bytes{}, resident_bytes{}, shared_bytes{}, other_bytes{};
};

}  // namespace causes

using Cause = std::variant<causes::Leak, causes::Retained, causes::Spike, causes::Need, causes::Refusal,
                           causes::CrowdedOut, causes::FreePieces, causes::OverReserved, causes::Move,
                           causes::SharedGpu, causes::Imbalance, causes::Stray, causes::CheckpointingNeverRan,
                           causes::OneSegment, causes::NothingRecomputed, causes::OneShard,
                           causes::HostExhausted, causes::VllmRefusal, causes::VllmFailure>;

// What else could have caused a failure, and how far it did.
struct Rivals {
  struct Library {
    std::string name;
    int64_t bytes;
    bool is_pool;
  };
  struct Cache {
    int64_t idle_bytes, reserved_bytes;
  };

  int64_t other_processes_bytes = 0;  // if they held much
  std::vector<Library> libraries{};   // that held much
  int64_t passes_without_leak = 0;    // if they were enough to rule one out
  std::optional<Cache> full_cache{};  // too full to be fragmented
};

}  // namespace gpumemtrace::analyzer
