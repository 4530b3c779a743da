#include "analyzer/output/wording/labels.h"

namespace gpumemtrace::analyzer {

Label label_of(trace::Layer layer) {
  using enum trace::Layer;
  switch (layer) {
    case kTensor:
      return {"tensors", "in use, as in torch.cuda.memory_allocated()"};
    case kReserved:
      return {"reserved", "tensors, plus what PyTorch keeps for reuse"};
    case kDriver:
      return {"driver", "all taken from CUDA, by PyTorch and other libraries"};
    case kPinned:
      return {"pinned", "page-locked host memory, as from pin_memory()"};
    case kProcess:
      return {"process", "as in nvidia-smi, with CUDA's context; sampled"};
    case kImported:
      return {"imported", "another process's memory, mapped here and counted there"};
    case kResident:
      return {"resident", "the process's share of the host's RAM, as in top"};
  }
  return {};
}

Label label_of(trace::Kind kind) {
  using enum trace::Kind;
  switch (kind) {
    case kParameters:
      return {"parameters", "the model's weights"};
    case kGradients:
      return {"gradients", "the .grad of each trainable weight"};
    case kOptimizer:
      return {"optimizer state", "such as Adam's running averages"};
    case kActivations:
      return {"activations", "results of the forward pass"};
    case kKvCache:
      return {"KV cache", "keys and values that are kept for generation"};
    case kBuffers:
      return {"buffers", "the model's tensors that are not parameters"};
    case kInputs:
      return {"inputs", "the batch"};
    case kWorkspace:
      return {"workspace", "scratch space for matrix products"};
    case kOther:
      return {"other", "all else, such as copies and results that were kept"};
  }
  return {};
}

Label label_of(TensorRole role) {
  constexpr auto kNouns = trace::names(
      "weights", "gathered weights", "autocast's copies of the weights", "copies of the weights", "gradients",
      "DDP's buckets for gradients", "optimizer state", "the optimizer's temporaries", "keys and values",
      "activations", "logits", "activations", "activations", "inputs", "other tensors");
  static_assert(kNouns.size() == names_of(TensorRole{}).size());
  return {kNouns[static_cast<size_t>(role)], ""};
}

Label label_of(Age age) {
  using enum Age;
  switch (age) {
    case kModel:
      return {"model", "weights, gradients and optimizer state that are in use"};
    case kLibrary:
      return {"library", "what a library keeps by design"};
    case kCurrent:
      return {"current", "made for the work under way"};
    case kLeftOver:
      return {"left over", "made by work that has ended"};
  }
  return {};
}

Label label_of(Verdict verdict) {
  using enum Verdict;
  switch (verdict) {
    case kDoesNotFit:
      return {"does not fit", ""};
    case kCrowdedOut:
      return {"crowded out", ""};
    case kFragmentation:
      return {"fragmentation",
              "PyTorch takes GPU memory in large segments, and keeps them for reuse. A new tensor needs one "
              "unbroken free piece, so memory can be free and still of no use."};
    case kStarved:
      return {"starved",
              "Libraries such as NCCL and cuBLAS take memory from CUDA itself. What PyTorch keeps for reuse "
              "is free to PyTorch, and not to them."};
    case kHostExhausted:  // "on the host" follows its name
      return {
          "out of RAM",
          "When the host or a container runs out of RAM, Linux kills a process without an error message."};
    default:
      return {name_of(verdict), ""};
  }
}

std::string_view compared_text(trace::Layer layer) {
  return layer == trace::Layer::kTensor ? "tensors" : "CUDA memory";
}

LinesLabel lines_label(const Finding& finding) {
  using enum Verdict;
  if (finding.verdict == kStarved || finding.verdict == kCrowdedOut) return {"refused", "Requested by"};
  // These lines' blocks lie between the free pieces.
  if (finding.verdict == kFragmentation && finding.explains_failure) return {"pinned by", "In the way"};
  // A shortfall counts bytes that were still to come.
  return {"allocated", finding.verdict == kDoesNotFit ? "Needed by" : "Allocated by"};
}

bool is_alarm(const Finding& finding) {
  return finding.verdict != Verdict::kRetained || finding.explains_failure;
}

bool has_no_fault(const Summary& summary) {
  return summary.findings.empty() && std::ranges::none_of(summary.unclear_growth, &Finding::is_in_doubt);
}

std::string_view missing_holder_text(const Summary& summary, const Finding& finding) {
  const auto* leak = std::get_if<causes::Leak>(&finding.cause);
  if (leak && summary.processes[finding.process].ending == Ending::kSnapshot)
    return "not known: a snapshot does not tell";
  const bool is_expected =
      leak && leak->is_fault && finding.layer == trace::Layer::kTensor && summary.process_of(finding).python;
  if (!is_expected || !finding.holders.empty()) return "";
  return "not known; if the search ran out of time, GPUMEMTRACE_HOLDER_SECONDS=30 gives it more";
}

}  // namespace gpumemtrace::analyzer
