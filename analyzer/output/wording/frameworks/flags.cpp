// How each framework turns a remedy on.
#include "analyzer/output/wording/wording.h"

namespace gpumemtrace::analyzer {
namespace {

struct Flag {
  RemedyId remedy;
  Framework framework;
  std::string_view text;
};

// The first that is in use is told.
constexpr auto kFlags = [] {
  using enum RemedyId;
  using enum Framework;
  return std::to_array<Flag>({
      {kDropGradientsEarly, kLightning, "self.zero_grad() at the start of training_step"},
      {kSmallerBatch, kTrainerEvaluating, "per_device_eval_batch_size={half}"},
      {kSmallerBatch, kTrainer, "per_device_train_batch_size={half}"},
      {kSmallerBatch, kDeepSpeed, "train_micro_batch_size_per_gpu={half}"},
      {kShorterInput, kGenerate, "the prompts, and max_new_tokens"},
      {kShorterInput, kTrl, "max_length"},
      {kCheckpointing, kTrainer, "gradient_checkpointing=True"},
      {kCheckpointing, kDiffusers, "model.enable_gradient_checkpointing()"},
      {kCheckpointing, kTransformers, "model.gradient_checkpointing_enable()"},
      {kCheckpointing, kTimm, "model.set_grad_checkpointing()"},
      {kCheckpointing, kTorch, "torch.utils.checkpoint around each {layer}"},
      {kChunkedLoss, kTrainer, "use_liger_kernel=True"},
      {kChunkedLoss, kCrossEntropy, "Liger's LigerFusedLinearCrossEntropyLoss"},
      {kFusedOptimizer, kTrainer, "optim=\"adamw_torch_fused\""},
      {kFusedOptimizer, kTorch, "fused=True"},
      {kSmallerOptimizer, kTrainer, "optim=\"adamw_bnb_8bit\""},
      {kSmallerOptimizer, kTorch, "bitsandbytes.optim"},
      {kBfloat16Weights, kLightning, "precision=\"bf16-true\""},
      {kBfloat16Weights, kDiffusers, "load it with torch_dtype=torch.bfloat16"},
      {kBfloat16Weights, kTransformers, "load or build it with dtype=torch.bfloat16"},
      {kBfloat16Weights, kTorch, "model.to(torch.bfloat16)"},
      {kQuantizedWeights, kPeft, "QLoRA, with BitsAndBytesConfig(load_in_4bit=True)"},
      {kQuantizedWeights, kTransformers, "quantization_config=BitsAndBytesConfig(load_in_4bit=True)"},
      {kQuantizedWeights, kDiffusers, "quantization_config=BitsAndBytesConfig(load_in_4bit=True)"},
      {kQuantizedWeights, kTorch, "bitsandbytes.nn.Linear4bit"},
      {kAdapters, kTrl, "peft_config=LoraConfig()"},
      {kAdapters, kTorch, "peft.get_peft_model"},
      {kShard, kDeepSpeed, "ZeRO stage 3"},
      {kShard, kTrainer, "fsdp=\"full_shard auto_wrap\""},
      {kShard, kLightning, "strategy=\"fsdp\", devices=2"},
      {kShard, kAccelerate, "accelerate launch --use_fsdp"},
      {kShard, kTorch, "fully_shard on each {layer} and on the model"},
      {kSyncEachBatch, kTrainer,
       "accelerator_config={{\"gradient_accumulation_kwargs\": {{\"sync_each_batch\": True}}}}"},
      {kSyncEachBatch, kAccelerate, "GradientAccumulationPlugin(sync_each_batch=True)"},
      {kSyncEachBatch, kFsdp2, "leave out set_requires_gradient_sync(False)"},
      {kSyncEachBatch, kTorch, "leave out no_sync()"},
  });
}();

}  // namespace

std::string flag_text(const Remedy& remedy) {
  if (!remedy.flags.empty()) return remedy.flags;
  const auto* const found = std::ranges::find_if(kFlags, [&](const Flag& flag) {
    return flag.remedy == remedy.id &&
           (flag.framework == Framework::kTorch || remedy.frameworks[static_cast<size_t>(flag.framework)]);
  });
  const std::string text(found == kFlags.end() ? "" : found->text);
  const bool has_scaler =
      remedy.id == RemedyId::kBfloat16Weights && remedy.frameworks[static_cast<size_t>(Framework::kFloat16)];
  return has_scaler ? text + ", with bfloat16 in place of float16 and no GradScaler" : text;
}

}  // namespace gpumemtrace::analyzer
