#include "analyzer/verdicts/frameworks/advice.h"

#include "analyzer/model/code.h"

namespace gpumemtrace::analyzer {
namespace {

// It applies if each name that it gives is among the clues. The names are the libraries' own, and no job's.
struct FrameworkRemedy {
  Trouble trouble;
  std::string_view library{}, phase{}, file{}, attribute{};
  RemedyId remedy;
};

constexpr auto kFrameworkRemedies = [] {
  using enum Trouble;
  using enum RemedyId;
  // clang-format off
  return std::to_array<FrameworkRemedy>({
      // PyTorch
      {.trouble = kRetained, .phase = "torch.load", .remedy = kReleaseLoaded},
      // Accelerate
      {.trouble = kLeak, .phase = "Accelerator.prepare", .attribute = "._models", .remedy = kFreeAccelerator},
      {.trouble = kLeak, .phase = "Accelerator.prepare", .attribute = "._optimizers", .remedy = kFreeAccelerator},
      {.trouble = kMove, .phase = "Accelerator.prepare", .remedy = kLeaveOutOfPrepare},
      // Transformers
      {.trouble = kLeak, .file = "transformers/trainer_pt_utils.py", .remedy = kEvalAccumulation},
      // Libraries that take memory from the driver
      {.trouble = kLibraryLeak, .library = "NCCL", .remedy = kReuseCommunicator},
      {.trouble = kLibraryLeak, .library = "cuFFT", .remedy = kFewerFftPlans},
      {.trouble = kLibraryLeak, .library = "CuPy", .remedy = kFreeCupyArrays},
      {.trouble = kStartUpPool, .library = "XLA", .remedy = kNoPreallocation},
  });
  // clang-format on
}();

// By the files that their frames are in.
constexpr auto kFrameworkFiles = std::to_array<std::pair<Framework, std::string_view>>({
    {Framework::kTransformers, "transformers/models/"},
    {Framework::kTrainer, "transformers/trainer.py"},
    {Framework::kTrl, "trl/"},
    {Framework::kPeft, "peft/"},
    {Framework::kDiffusers, "diffusers/models/"},
    {Framework::kTimm, "timm/"},
    {Framework::kAccelerate, "accelerate/accelerator.py"},
    {Framework::kLightning, "lightning/"},
    {Framework::kLightning, "pytorch_lightning/"},
    {Framework::kDeepSpeed, "deepspeed/runtime/engine.py"},
    {Framework::kFsdp2, "torch/distributed/fsdp/_fully_shard/"},
});

}  // namespace

Frameworks frameworks_of(const trace::Trace& trace, const Facts& facts, bool builds_graph) {
  Frameworks used;
  const auto bit = [&](Framework framework) { return used[static_cast<size_t>(framework)]; };
  for (const auto& [framework, file] : kFrameworkFiles)
    bit(framework) = bit(framework) || uses_file(trace, file);
  bit(Framework::kTrainerEvaluating) = bit(Framework::kTrainer) && !builds_graph;
  bit(Framework::kGenerate) = !builds_graph && uses_file(trace, "transformers/generation/");
  bit(Framework::kFloat16) = facts.text("autocast") == "float16" ||
                             facts.text("precision").value_or("").ends_with(" float16 compute");
  bit(Framework::kCrossEntropy) = uses_function(trace, "cross_entropy") && !uses_function(trace, "kl_div");
  return used;
}

bool has_phase(const trace::Trace& trace, const std::vector<Share>& shares, std::string_view name) {
  return std::ranges::any_of(shares, [&](const Share& share) {
    return share.site->phase && trace.phase(share.site->phase)->name == name;
  });
}

std::optional<RemedyId> framework_remedy(const trace::Trace& trace, Trouble trouble, const Clues& clues) {
  for (const FrameworkRemedy& row : kFrameworkRemedies) {
    if (row.trouble == trouble && (row.library.empty() || row.library == clues.library) &&
        clues.holder_path.find(row.attribute) != std::string_view::npos &&
        (row.phase.empty() || has_phase(trace, clues.shares, row.phase)) &&
        (row.file.empty() ||
         (!clues.shares.empty() && is_under_file(trace, *clues.shares.front().site, row.file))))
      return row.remedy;
  }
  return std::nullopt;
}

}  // namespace gpumemtrace::analyzer
