#include "analyzer/verdicts/leak_advice.h"

#include "analyzer/model/thresholds.h"
#include "analyzer/model/vllm.h"
#include "analyzer/verdicts/frameworks/advice.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Category;
using trace::Trace;

// The first that a holder has decides.
constexpr auto kByTrait = std::to_array<std::pair<Trait, RemedyId>>({
    {Trait::kCompiler, RemedyId::kResetCompiler},
    {Trait::kAtexit, RemedyId::kUnregisterAtexit},
    {Trait::kFinalizer, RemedyId::kDetachFinalizer},
    {Trait::kSignal, RemedyId::kRestoreHandler},
    {Trait::kThread, RemedyId::kJoinThreads},
    {Trait::kNativeCycle, RemedyId::kBreakNativeCycle},
    {Trait::kTraceback, RemedyId::kDropException},
    {Trait::kGarbage, RemedyId::kBreakCycle},
    {Trait::kNative, RemedyId::kLimitNativeCache},
    {Trait::kHook, RemedyId::kRemoveHook},
    {Trait::kGraph, RemedyId::kDetach},
    {Trait::kCache, RemedyId::kLimitCache},
    {Trait::kView, RemedyId::kCopyView},
    {Trait::kClosure, RemedyId::kDropCallback},
    {Trait::kLibrary, RemedyId::kClearLibraryVariable},
    {Trait::kModule, RemedyId::kDeleteModels},
    {Trait::kOptimizer, RemedyId::kDeleteModels},
});

}  // namespace

RemedyId leak_remedy(const Trace& trace, const std::vector<Share>& shares, bool is_regrown,
                     const Finding& leak) {
  const Holder holder = leak.holders.empty() ? Holder{} : leak.holders.front();
  const Clues clues{shares, holder.path, leak.library};
  if (holder.is_notebooks()) return RemedyId::kReleaseInNotebook;
  if (const auto remedy = framework_remedy(trace, Trouble::kLibraryLeak, clues)) return *remedy;
  if (const auto remedy = framework_remedy(trace, Trouble::kLeak, clues)) return *remedy;
  if (holder.has(Trait::kGraph) && holder.has(Trait::kGarbage) && holder.path.empty())
    return RemedyId::kBreakGraphCycle;
  if (holder.has(Trait::kNativeCycle) && leak.stage == trace::Stage::kForward && !shares.empty())
    return RemedyId::kBreakSavedCycle;
  if (holder.path.ends_with(".grad"))
    return holder.has(Trait::kGraph) ? RemedyId::kClearGradients : RemedyId::kDropGradients;
  for (const auto& [trait, remedy] : kByTrait) {
    if (holder.has(trait)) return remedy;
  }
  if (leak.layer == trace::Layer::kPinned && !holder.path.empty()) return RemedyId::kKeepLessPinned;
  if (leak.layer != trace::Layer::kTensor) return RemedyId::kFreeOrReuse;
  return is_regrown ? RemedyId::kGatherOnCpu : RemedyId::kKeepLess;
}

std::optional<RemedyId> growth_remedy(const Trace& trace, const std::vector<Share>& shares,
                                      const Growth& leader, bool is_fault, const Finding& finding) {
  if (is_fault && leader.full_bytes) return RemedyId::kLowerBound;
  if (leader.shape == GrowthShape::kForBackward)
    return leader.failure ? std::optional(RemedyId::kShorterUnrolling) : std::nullopt;
  if (leader.shape == GrowthShape::kFollowsInput)
    return leader.failure ? std::optional(RemedyId::kLimitInput) : std::nullopt;
  if (leader.shape == GrowthShape::kBounded)
    return leader.trend.bytes < kMost.of(leader.full_bytes) ? std::optional(RemedyId::kLowerBound)
                                                            : std::nullopt;
  if (!is_fault && leader.trend.is_one_round && !leader.is_hidden()) return std::nullopt;
  if (leader.shape == GrowthShape::kPlateau && !leader.holder.is_unintended() && !leader.is_hidden())
    return RemedyId::kRelease;
  return leak_remedy(trace, shares, leader.trend.is_regrown || leader.shape == GrowthShape::kGathered,
                     finding);
}

std::vector<causes::Leak::InnocentPhase> innocent_phases(const Trace& trace,
                                                         const std::vector<PhaseSummary>& phases,
                                                         const std::vector<Share>& shares) {
  std::vector<causes::Leak::InnocentPhase> innocent;
  for (const PhaseSummary& summary : phases) {
    const trace::Phase& phase = *summary.phase;
    const bool builds_a_model = phase.name.starts_with("Module.") || phase.name.ends_with(".post_init");
    const bool is_suspected =
        (is_copying(phase.category) && !builds_a_model) || phase.category == Category::kGenerate;
    if (!is_suspected || vllm_phase(trace, phase.id) || phase.outer_calls < 2 ||
        has_phase(trace, shares, phase.name) ||
        summary.net_bytes_after_first > kInnocentPhase.of(total_of(shares))) {
      continue;
    }
    innocent.push_back({phase.id, std::max<int64_t>(0, summary.net_bytes_after_first)});
  }
  return innocent;
}

}  // namespace gpumemtrace::analyzer
