// One cause, with its figures and what to try. docs/reference/verdicts.md has the rules in words.
#pragma once
#include "analyzer/model/holders.h"
#include "analyzer/verdicts/causes.h"
#include "analyzer/verdicts/remedy.h"

namespace gpumemtrace::analyzer {

enum class Verdict : uint8_t {
  kLeak,
  kSpike,
  kDoesNotFit,
  kFragmentation,
  kMisplacement,
  kIneffective,
  kRetained,
  kCrowdedOut,
  kStarved,
  kHostExhausted
};
constexpr auto names_of(Verdict) {
  return trace::names("leak", "spike", "does-not-fit", "fragmentation", "misplacement", "ineffective",
                      "retained", "crowded-out", "starved", "host-exhausted");
}
using trace::name_of;

struct DeviceChange {
  int device;
  std::optional<int64_t> before_bytes;
  int64_t after_bytes;
};

struct Owner {
  size_t process;
  int device;
};

struct Finding {
  Verdict verdict = Verdict::kLeak;
  Cause cause{};
  int device = 0;
  trace::Layer layer = trace::Layer::kTensor;
  int64_t bytes = 0;  // that the cause accounts for
  int64_t phase = 0;
  trace::Stage stage = trace::Stage::kNone;
  int64_t start_ns = 0, end_ns = 0;
  std::vector<Line> lines{};
  std::vector<Holder> holders{};
  std::vector<Remedy> remedies{};  // the one to try first comes first

  std::optional<NamedLoop> loop{};                             // of a leak
  std::optional<int64_t> bytes_per_iteration{}, iterations{};  // in that loop
  int64_t range = 0;                                           // the job's own phase in which a leak grew

  std::vector<DeviceChange> devices{};  // of a misplacement
  int64_t context_bytes = 0;            // that misplaced tensors cost besides
  std::string library{};                // that took the memory, or was refused it; empty for tensors

  bool explains_failure = false;
  Rivals rivals{};  // if it does
  size_t process = 0;
  std::vector<Owner> alike{};  // the other ranks and devices with the same cause

  std::optional<GrowthShape> shape() const {
    const auto* leak = std::get_if<causes::Leak>(&cause);
    return leak ? std::optional(leak->shape) : std::nullopt;
  }
  bool is_in_doubt() const {
    return shape() == GrowthShape::kTooShort || shape() == GrowthShape::kMaybeOneCall;
  }
  // Whether a longer run would take more.
  bool keeps_growing() const {
    return shape() && shape() != GrowthShape::kGathered && shape() != GrowthShape::kForBackward &&
           shape() != GrowthShape::kPlateau;
  }
  // What is compared between runs: a longer run is not a worse one.
  int64_t amount() const { return bytes_per_iteration.value_or(bytes); }
  auto importance() const {
    return std::tuple(explains_failure, verdict != Verdict::kRetained, bytes + context_bytes);
  }
};

// Gives it the lines and holders of the shares, and the phase and time of the largest.
void attribute_to(const trace::Trace& trace, const std::vector<Share>& shares, Finding& finding);
void place_at(const FailureSummary& failure, Finding& finding);

}  // namespace gpumemtrace::analyzer
