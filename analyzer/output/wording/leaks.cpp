#include <fmt/format.h>

#include "analyzer/model/libraries.h"
#include "analyzer/model/quantities.h"
#include "analyzer/model/thresholds.h"
#include "analyzer/output/wording/lines.h"
#include "analyzer/output/wording/wording.h"
#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {

static std::string leaked_memory_text(const Finding& finding) {
  if (finding.layer == trace::Layer::kTensor) return "";
  if (finding.layer == trace::Layer::kPinned) return " of pinned memory";
  return finding.library == kOwnCode ? " of driver memory" : fmt::format(" of {}'s memory", finding.library);
}

std::string iteration_text(const NamedLoop& loop) {
  constexpr size_t kLongestStatement = 60;
  std::string noun(name_of(loop.unit));
  if (loop.unit == Unit::kCall) return noun + " of " + loop.callee;
  if (loop.unit != Unit::kIteration || !loop.statement) return noun;
  const trace::Frame& frame = *loop.statement;
  const std::string place =
      fmt::format("{}:{}", std::filesystem::path(frame.file).filename().string(), frame.line.value_or(0));
  const bool can_quote =
      frame.source && frame.source->ends_with(':') && frame.source->size() <= kLongestStatement;
  return can_quote ? fmt::format("{} of `{}` ({})", noun, *frame.source, place)
                   : fmt::format("{} of the loop at {}", noun, place);
}

// Why growth of this shape is no fault, or is not known to be one.
static std::string shape_text(const causes::Leak& leak) {
  switch (leak.shape) {
    case GrowthShape::kBounded:
      return "Its container has a limit, and takes about " + size_text(leak.full_bytes) + " when full";
    case GrowthShape::kFollowsInput:
      return "It grows with the input, such as a longer text, and the number of tensors stays the same";
    case GrowthShape::kPlateau:
      return "It then stopped growing, and stayed";
    case GrowthShape::kSlowing:
      return "It grows ever more slowly, as a cache does that fills";
    case GrowthShape::kGathered:
      return leak.is_one_round ? "It is given back after each round, so only a longer round would take more"
                               : "The job gave it back afterwards, so only more data would take more";
    case GrowthShape::kForBackward:
      return "It is a graph that the backward pass needs, and frees";
    case GrowthShape::kTooShort:
      return fmt::format("That is too few to tell: run {} or more", kFewestIterations + 2);
    default:
      return "";
  }
}

static std::string leak_headline(const trace::Trace& trace, const Finding& finding,
                                 const causes::Leak& leak) {
  if (leak.shape == GrowthShape::kMaybeOneCall) {
    return fmt::format(
        "{}{} piled up: a leak if this line is in a loop that goes on, and none if it builds something once",
        size_text(finding.bytes), leaked_memory_text(finding));
  }
  const NamedLoop loop = finding.loop.value_or(NamedLoop{});
  std::string where = loop.unit == Unit::kCall && !loop.statement ? "" : phase_text(trace, finding.phase);
  if (finding.range && finding.range != finding.phase)
    where += ", during " + trace.phase(finding.range)->name;
  std::string text =
      fmt::format("+{}{} per {}{}; {} after {}", size_text(finding.amount()), leaked_memory_text(finding),
                  iteration_text(loop), where, size_text(finding.bytes),
                  count_text(finding.iterations.value_or(0), name_of(loop.unit)));
  if (leak.percent_at_failure)
    text += fmt::format(", {}% of the memory at the failure", *leak.percent_at_failure);
  if (leak.caught_errors) text += ", when the GPU was full";
  const std::string reason = shape_text(leak);
  return reason.empty() || leak.is_fault ? text : text + ". " + reason;
}

Wording word(const trace::Trace& trace, const Finding& finding, const causes::Leak& leak) {
  Wording words{leak_headline(trace, finding, leak)};
  const std::string_view noun = name_of(finding.loop.value_or(NamedLoop{}).unit);
  if (leak.caught_errors)
    words.evidence.push_back("the job caught " + count_text(leak.caught_errors, "out-of-memory error") +
                             " and went on");
  if (leak.is_fault && leak.full_bytes) {
    words.evidence.push_back("its container has a limit, but would take about " + size_text(leak.full_bytes) +
                             " when full, which does not fit");
  } else if (leak.is_fault && leak.shape == GrowthShape::kGathered) {
    words.evidence.emplace_back("it is freed later, but keeps far more meanwhile than the job can see");
  }
  if (leak.full_bytes) words.figures.emplace_back("full_bytes", leak.full_bytes);
  const bool goes_on = leak.shape != GrowthShape::kPlateau && leak.shape != GrowthShape::kSlowing &&
                       leak.shape != GrowthShape::kMaybeOneCall &&
                       (leak.is_fault || leak.shape != GrowthShape::kBounded);
  if (const auto& room = leak.room; room && goes_on) {
    words.figures.emplace_back("iterations_left", room->iterations_left);
    words.evidence.push_back(fmt::format("at this rate the {} {} would be full after another {}",
                                         finding.device == trace::kHost ? "host's" : "GPU's",
                                         size_text(room->limit_bytes),
                                         count_text(room->iterations_left + 1, noun)));
  }
  for (const auto& [id, bytes] : leak.innocent_phases) {
    const trace::Phase& phase = *trace.phase(id);
    words.ruled_out.push_back(fmt::format("{}: {}, {} after the first", phase.name,
                                          count_text(phase.calls, "call"), size_text(bytes)));
  }
  return words;
}

}  // namespace gpumemtrace::analyzer
