#include "analyzer/verdicts/spike.h"

#include <fmt/format.h>

#include "analyzer/model/history.h"
#include "analyzer/model/quantities.h"
#include "analyzer/model/steady_state.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Category;
using trace::Site;
using trace::Trace;

constexpr int64_t kLeastSpike = 64 << 20;

std::string subject_of(const Trace& trace, int64_t phase, const SteadyState& steady) {
  const Category category = trace.category(phase);
  if (category == steady.category) return category == Category::kEval ? "one batch" : "one iteration";
  if (category == Category::kEval) return "evaluation";
  return phase ? "the call of " + trace.phase(phase)->name : "this line";
}

std::string steady_text(const SteadyState& steady) {
  return steady.category == Category::kTrain  ? "steady training"
         : steady.category == Category::kEval ? "steady evaluation"
                                              : "the steady iterations";
}

void explain_copies(const Trace& trace, const std::vector<Share>& excess, const Breakdown& kinds,
                    Finding& spike) {
  const bool is_saving = trace.category(spike.phase) == Category::kCheckpoint;
  if (!excess.empty())
    spike.evidence.push_back(fmt::format("it held {} of new tensors at once", size_text(total_of(excess))));
  if (!excess.empty() &&
      is_under_function(trace, *std::ranges::max(excess, {}, &Share::bytes).site, "state_dict")) {
    spike.evidence.emplace_back(
        "state_dict() is making copies on the GPU, where it normally returns the weights themselves");
    const int64_t trainable = kinds.parameter_bytes(true);
    const int64_t frozen = kinds.parameter_bytes(false) + kinds.bytes(trace::Kind::kBuffers);
    if (trainable && frozen > trainable) {
      spike.evidence.push_back(
          fmt::format("it copies the frozen base model ({}), though only {} is trainable", size_text(frozen),
                      size_text(trainable)));
      spike.remedies.push_back(
          {"save only the trainable weights, taken from named_parameters() and not from state_dict()",
           total_of(excess)});
    }
  }
  spike.remedies.push_back(
      {is_saving ? "move each tensor to the CPU before it is converted or copied: t.cpu().float()"
                 : "free what it replaces first, or load on the CPU: map_location=\"cpu\"",
       total_of(excess), is_saving ? "save it in shards, one at a time" : "free what it replaces first"});
}

void explain(const Trace& trace, const SteadyState& steady, const std::vector<Share>& excess,
             const Breakdown& kinds, Finding& spike) {
  const Category category = trace.category(spike.phase);
  spike.figures = {{"steady_peak_bytes", steady.peak_bytes}};
  spike.evidence.push_back(fmt::format("{} peaked at {}", steady_text(steady), size_text(steady.peak_bytes)));
  if (is_copying(category)) return explain_copies(trace, excess, kinds, spike);
  std::vector<Share> loaded;
  std::ranges::copy_if(excess, std::back_inserter(loaded),
                       [&](const Share& share) { return is_copying(trace.category(share.site->phase)); });
  if (total_of(loaded) > total_of(excess) / 2) {
    spike.remedies.push_back(
        {"run what is brought onto the GPU here on the CPU, or first free what the loop holds",
         total_of(loaded), "first free what the loop holds"});
  } else if (category == steady.category) {
    spike.remedies.push_back(
        {"limit the largest input: truncate it, split it, or batch by size", spike.bytes});
  } else {
    spike.remedies.push_back(
        {"give it smaller batches, under torch.no_grad() if it needs no gradients", spike.bytes});
  }
}

// Training has settled only when a step has run with the optimizer's state in place.
bool has_settled(const Trace& trace, const FailureSummary& failure, const SteadyState& steady,
                 bool is_odd_batch) {
  if (trace.category(failure.phase) != Category::kTrain) return true;
  if (steady.category != Category::kTrain || failure.starts_later_stage()) return false;
  return failure.progress.steps >= 2 || is_odd_batch || !failure.facts.text("optimizer");
}

const Site* site_at_peak(const Trace& trace, const trace::LayerTotals& tensors) {
  for (const trace::SiteWindow& window : trace.site_windows) {
    const Site& site = trace.site(window.site);
    if (site.device == tensors.device && site.layer == tensors.layer &&
        window.layer_bytes == tensors.peak_bytes)
      return &site;
  }
  return nullptr;
}

bool fell_back(const Trace& trace, const Site& site, const trace::LayerTotals& tensors, int64_t level) {
  if (is_copying(trace.category(site.phase))) {
    return std::ranges::any_of(trace.phase_devices, [&](const trace::PhaseDevice& row) {
      return row.phase == site.phase && row.device == site.device && row.after_bytes < level;
    });
  }
  // The end of a job frees everything, so a loop's site must be seen at work again.
  const History history = history_of(trace, site);
  if (history.size() > 2 && trace.category(site.phase) != Category::kEval)
    return site.last_layer_bytes < level;
  return tensors.live_bytes < level;
}

}  // namespace

std::optional<Finding> find_spike(const Trace& trace, const FailureSummary& failure) {
  const auto steady = steady_state(trace, failure.device, failure.time_ns, false);
  if (!steady) return std::nullopt;
  const Category category = trace.category(failure.phase);
  const auto batch = failure.facts.shape("batch_shape"), usual = failure.facts.shape("usual_batch_shape");
  const bool is_odd_batch =
      batch && usual && !is_copying(category) && batch->elements >= 1.5 * usual->elements;
  const int64_t reached = failure.allocated_bytes + failure.requested_bytes,
                above = reached - steady->peak_bytes;
  const bool is_higher =
      category == steady->category && !is_odd_batch ? above > steady->peak_bytes / 20 : above > 0;
  if (!is_higher || !has_settled(trace, failure, *steady, is_odd_batch)) return std::nullopt;

  const std::vector<Share> excess = excess_of(trace, *steady, failure.shares);
  Finding spike{.verdict = Verdict::kSpike,
                .bytes = above,
                .lines = lines_with_request(trace, failure, excess, failure.requested_bytes)};
  place_at(failure, spike);
  spike.headline = fmt::format("{} needs at least {} more than {}", subject_of(trace, failure.phase, *steady),
                               size_text(above), steady_text(*steady));
  explain(trace, *steady, excess, failure.kinds, spike);
  if (is_odd_batch) {
    spike.evidence.push_back(fmt::format("this batch has shape {}, {:.1f} times the usual {}", batch->text,
                                         batch->elements / usual->elements, usual->text));
  }
  return spike;
}

std::optional<Finding> find_spike(const Trace& trace, const trace::LayerTotals& tensors) {
  const auto steady = steady_state(trace, tensors.device, tensors.peak_ns, true);
  const Site* site = site_at_peak(trace, tensors);
  if (!steady || !site) return std::nullopt;
  const Category category = trace.category(site->phase);
  const int64_t above = tensors.peak_bytes - steady->peak_bytes;
  // Saving and loading should take next to nothing, while batches do vary.
  if (above < std::max(kLeastSpike, steady->peak_bytes / (is_copying(category) ? 2 : 1))) return std::nullopt;
  if (category == Category::kTrain && steady->category != category) return std::nullopt;
  // A script's statements differ in size, and only a phase or an iteration has a normal to be held to.
  if ((category == steady->category || !site->phase) && history_of(trace, *site).size() < 3)
    return std::nullopt;
  if (!fell_back(trace, *site, tensors, steady->peak_bytes + above / 2)) return std::nullopt;

  const std::vector<Share> excess =
      excess_of(trace, *steady, shares_at_peak(trace, tensors.device, tensors.layer));
  if (excess.empty()) return std::nullopt;
  Finding spike{.verdict = Verdict::kSpike,
                .device = tensors.device,
                .bytes = above,
                .phase = site->phase,
                .stage = site->stage,
                .start_ns = tensors.peak_ns,
                .end_ns = tensors.peak_ns,
                .lines = lines_of(trace, excess)};
  spike.headline =
      fmt::format("{} took {} more than {}, and gave it back", subject_of(trace, site->phase, *steady),
                  size_text(above), steady_text(*steady));
  explain(trace, *steady, excess, breakdown_of(trace, trace::kNoFailure, tensors.device, tensors.peak_bytes),
          spike);
  return spike;
}

}  // namespace gpumemtrace::analyzer
