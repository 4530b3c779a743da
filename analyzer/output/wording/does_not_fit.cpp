#include <fmt/ranges.h>

#include "analyzer/output/wording/wording.h"

namespace gpumemtrace::analyzer {

static std::string fixed_costs_text(const FixedCosts& fixed) {
  std::vector<std::string> parts;
  for (const auto& [bytes, name] : {std::pair(fixed.weights, "of weights"),
                                    {fixed.gradients, "of gradients"},
                                    {fixed.optimizer, "of optimizer state"},
                                    {fixed.step, "more during each step"}}) {
    if (bytes) parts.push_back(fmt::format("{} {}", size_text(bytes), name));
  }
  return fmt::format("whatever the batch, training takes {}", fmt::join(parts, ", "));
}

Wording word(const trace::Trace&, const Finding& finding, const causes::Need& need) {
  const char* bound = need.is_estimated ? "about" : "at least";
  Wording words{.headline = fmt::format("the job needs {} {}", bound, size_text(need.bytes)),
                .figures = {{"need_bytes", need.bytes}}};
  if (need.limit_bytes && finding.bytes) {
    words.headline += fmt::format(" and has {}; it is {} {} short", size_text(*need.limit_bytes), bound,
                                  size_text(finding.bytes));
  } else if (need.limit_bytes) {
    words.headline = fmt::format("the job needs more than the {} that it has", size_text(*need.limit_bytes));
  }
  if (need.is_forward_unfinished)
    words.evidence.emplace_back(
        "the forward pass had not ended, so its remaining activations come on top of that");
  if (need.layers_to_come)
    words.evidence.push_back(
        count_text(need.layers_to_come, "layer") +
        " had yet to finish; that counts each like those before, and no further forward pass");
  if (need.kv_cache_to_come)
    words.evidence.push_back(
        fmt::format("the KV cache had {} still to grow, if every text reaches its greatest length",
                    size_text(need.kv_cache_to_come)));
  if (need.largest_batch)
    words.evidence.push_back(
        fmt::format("the largest batch that should fit is {}; that is an estimate", need.largest_batch));
  if (!need.enough_together.empty()) {
    std::vector<std::string> names;
    for (const RemedyId id : need.enough_together)
      std::ranges::replace(names.emplace_back(name_of(id)), '-', ' ');
    words.evidence.push_back(
        fmt::format("no remedy is enough alone, but these together should be: {}", fmt::join(names, ", ")));
  }
  if (const auto& fixed = need.fixed) {
    words.evidence.push_back(fixed_costs_text(*fixed));
    if (need.unsynced_bytes) {
      words.evidence.push_back(
          fmt::format("gradients are not synchronised (no_sync), so each rank keeps them whole: {}, where "
                      "its shard is {}",
                      size_text(fixed->gradients), size_text(fixed->gradients - need.unsynced_bytes)));
    }
    if (need.exceeds_without_batch) {
      words.ruled_out.push_back(
          fmt::format("batch size: a smaller batch cannot help, since {} is needed with no batch at all",
                      size_text(fixed->total())));
    }
  }
  if (need.unmoved_bytes)
    words.evidence.push_back(size_text(need.unmoved_bytes) + " of the model had still to be moved");
  if (need.outsize_request_bytes)
    words.evidence.push_back("one tensor alone would take " + size_text(need.outsize_request_bytes));
  if (need.single_input) {
    words.ruled_out.push_back(fmt::format(
        "batch size: a smaller batch cannot help, since the input is {} already", need.single_input->text));
  }
  return words;
}

}  // namespace gpumemtrace::analyzer
