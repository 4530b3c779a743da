#include "analyzer/verdicts/does_not_fit.h"

#include <fmt/ranges.h>

#include "analyzer/model/quantities.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Category;
using trace::Kind;
using trace::Stage;
using trace::Trace;

int64_t float32_bytes(const Breakdown& kinds) {
  int64_t sum = 0;
  for (const trace::KindShare& part : kinds.parts) {
    if (part.kind == Kind::kParameters && part.dtype == "float32") sum += part.bytes;
  }
  return sum;
}

// What would shrink with the batch: the activations, and the request if it is one.
int64_t batch_bytes(const Trace& trace, const FailureSummary& failure) {
  const Category category = trace.category(failure.phase);
  if (is_copying(category)) return 0;
  if (failure.fixed && failure.stage == Stage::kOptimizer) return failure.need_bytes - failure.fixed->total();
  const bool is_weight = failure.stage == Stage::kOptimizer || failure.stage == Stage::kGather;
  return failure.kinds.bytes(Kind::kActivations) + failure.kinds.bytes(Kind::kInputs) +
         (is_weight ? 0 : failure.requested_bytes);
}

// Checkpointing saves what layer after layer keeps, and not one large result.
int64_t layers_activation_bytes(const FailureSummary& failure) {
  int64_t sum = 0;
  for (const Share& share : failure.shares)
    sum += share.site->stage == Stage::kForward && share.blocks > 1 ? share.bytes : 0;
  return std::min(sum, failure.kinds.bytes(Kind::kActivations));
}

std::string fixed_costs_text(const FixedCosts& fixed) {
  std::vector<std::string> parts;
  for (const auto& [bytes, name] : {std::pair(fixed.weights, "of weights"),
                                    {fixed.gradients, "of gradients"},
                                    {fixed.optimizer, "of optimizer state"},
                                    {fixed.step, "more during each step"}}) {
    if (bytes) parts.push_back(fmt::format("{} {}", size_text(bytes), name));
  }
  return fmt::format("whatever the batch, training takes {}", fmt::join(parts, ", "));
}

void advise_on_training(const FailureSummary& failure, const FixedCosts& fixed, Finding& finding) {
  const auto add = [&](std::string text, int64_t bytes) {
    finding.remedies.push_back({std::move(text), bytes});
  };
  const Facts& facts = failure.facts;
  const int64_t trainable = failure.kinds.parameter_bytes(true),
                training = fixed.gradients + fixed.optimizer + fixed.step;
  const int64_t unsynced = facts.number("unsynced_gradient_bytes").value_or(0);
  if (unsynced) {
    finding.evidence.push_back(fmt::format(
        "gradients are not synchronised (no_sync), so each rank keeps them whole: {}, where its shard is {}",
        size_text(fixed.gradients), size_text(fixed.gradients - unsynced)));
    add("leave out no_sync(), or set sync_each_batch=True in Accelerate: gradients then accumulate sharded",
        unsynced);
  } else if (trainable > failure.kinds.parameter_bytes(false)) {
    add("freeze the model and train adapters (LoRA): frozen weights have no gradients or optimizer state",
        training);
  }
  if (fixed.optimizer > trainable)
    add("use an optimizer with less state, such as 8-bit Adam or Adafactor", fixed.optimizer * 3 / 4);
  add("give the optimizer fused=True or foreach=False, so that its step makes no copies of all the weights",
      fixed.step);
  const int64_t ranks = facts.number("shard_ranks").value_or(1);
  if (ranks == 1) {
    add("shard over two GPUs with FSDP or ZeRO stage 3; more GPUs save more", (fixed.weights + training) / 2);
  } else {
    add("shard over twice as many GPUs", (fixed.weights + training - unsynced) / 2);
  }
  if (ranks > 1 && facts.number("shard_units") == 1) {
    add("give FSDP a wrap policy, so that it gathers one block at a time and not the whole model",
        fixed.weights * (ranks - 1));
  }
}

void advise_on_batch(const Trace& trace, const FailureSummary& failure, Finding& finding) {
  const int64_t bytes = batch_bytes(trace, failure);
  const auto batch = failure.facts.shape("batch_shape");
  const bool is_training = trace.category(failure.phase) == Category::kTrain;
  if (failure.fixed && failure.limit_bytes && failure.fixed->total() > *failure.limit_bytes) {
    finding.ruled_out.push_back(
        fmt::format("batch size: a smaller batch cannot help, since {} is needed with no batch at all",
                    size_text(failure.fixed->total())));
    return;
  }
  if (failure.requested_bytes > failure.need_bytes / 3) {
    finding.evidence.push_back(
        fmt::format("one tensor alone would take {}", size_text(failure.requested_bytes)));
    finding.remedies.push_back(
        {"compute that tensor in chunks, or check its shape for an unintended broadcast",
         failure.requested_bytes});
  }
  if (batch && batch->batch_size == 1) {
    finding.ruled_out.push_back(
        fmt::format("batch size: a smaller batch cannot help, since the input is {} already", batch->text));
    finding.remedies.push_back({"halve the input's length", bytes / 2});
  } else if (batch) {
    finding.remedies.push_back({fmt::format("halve the batch, which has shape {}{}", batch->text,
                                            is_training ? ", and accumulate gradients over two" : ""),
                                bytes / 2});
  }
  if (is_training && !has_checkpointed(trace)) {
    finding.remedies.push_back(
        {"turn on activation checkpointing", layers_activation_bytes(failure) * 3 / 4});
  }
  if (failure.facts.text("builds_graph") && !failure.facts.text("optimizer") &&
      failure.progress.backwards == 0) {
    finding.remedies.push_back(
        {"run the model under torch.no_grad(): it is keeping activations for backward, and the job has no "
         "optimizer",
         failure.kinds.bytes(Kind::kActivations)});
  }
}

}  // namespace

Finding explain_need(const Trace& trace, const FailureSummary& failure) {
  const auto shortfall = failure.shortfall_bytes();
  const int64_t to_come = failure.stage == Stage::kOptimizer ? failure.need_bytes - failure.allocated_bytes
                                                             : failure.requested_bytes;
  Finding finding{.verdict = Verdict::kDoesNotFit,
                  .bytes = shortfall.value_or(failure.requested_bytes),
                  .lines = lines_with_request(trace, failure, failure.shares, to_come)};
  place_at(failure, finding);
  const char* bound = failure.is_estimated ? "about" : "at least";
  // Free pieces that the request could not use count too.
  const int64_t need = std::max(failure.need_bytes, failure.limit_bytes.value_or(0) + shortfall.value_or(0));
  finding.headline = fmt::format("the job needs {} {}", bound, size_text(need));
  if (shortfall && failure.limit_bytes) {
    finding.headline += fmt::format(" and has {}; it is {} {} short", size_text(*failure.limit_bytes), bound,
                                    size_text(*shortfall));
  }
  finding.figures = {{"need_bytes", need}};
  if (failure.stage == Stage::kForward && !failure.is_estimated &&
      trace.category(failure.phase) == Category::kTrain) {
    finding.evidence.emplace_back(
        "the forward pass had not ended, so its remaining activations come on top of that");
  }
  if (const auto& fixed = failure.fixed) {
    finding.evidence.push_back(fixed_costs_text(*fixed));
    advise_on_training(failure, *fixed, finding);
  }
  if (const int64_t unmoved = failure.facts.number("unmoved_bytes").value_or(0);
      unmoved && failure.stage == Stage::kNone) {
    finding.evidence.push_back(fmt::format("{} of the model had still to be moved", size_text(unmoved)));
    finding.remedies.push_back(
        {"spread the model over more GPUs or offload part of it, as with device_map=\"auto\"", unmoved,
         "spread the model over more GPUs, or quantise it"});
  }
  advise_on_batch(trace, failure, finding);
  finding.remedies.push_back({"keep the weights in bfloat16", float32_bytes(failure.kinds) / 2});
  // What saves next to nothing is no remedy.
  std::erase_if(finding.remedies,
                [&](const Remedy& remedy) { return remedy.saves_bytes <= finding.bytes / 50; });
  if (finding.remedies.empty())
    finding.remedies.push_back({"make the tensors of these lines smaller, or use a GPU with more memory"});
  return finding;
}

}  // namespace gpumemtrace::analyzer
