// Each remedy's name and sentence. Remedies that come to the same change share a name.
#include "analyzer/output/wording/wording.h"

namespace gpumemtrace::analyzer {
namespace {

struct RemedyWords {
  RemedyId id;
  std::string_view name, text, without_offloading{};
};

constexpr auto kRemedyWords = [] {
  using enum RemedyId;
  return std::to_array<RemedyWords>({
      // Memory that is left over
      {kRelease, "release", "if it is no longer needed, delete it or move it to the CPU",
       "if it is no longer needed, delete it"},
      {kReleaseLoaded, "release", "load it with map_location=\"cpu\", or delete it after load_state_dict",
       "if it is no longer needed, delete it"},
      {kReleaseInNotebook, "release", "have IPython let go of it: %gpumemtrace release"},
      {kReleaseRetained, "release", "free the {saves} that is RETAINED, if it is no longer needed"},
      {kReleaseUnread, "release",
       "delete it with del, or set it to None, as soon as it has been read for the last time"},
      {kDropGradients, "release",
       "drop the gradients when their work is done: model.zero_grad(set_to_none=True)"},
      {kReleaseEachIteration, "release",
       "delete it, or set it to None, before the next iteration makes a new one"},
      {kReleaseInHandler, "release",
       "set it to None in the except block, so that the next attempt has the memory"},
      {kLeaveExceptBlock, "release",
       "try again after the except block and not inside it, since the exception keeps the failed attempt's "
       "variables"},
      {kCollectGarbage, "release", "call gc.collect() once it is deleted, or break the cycle"},
      // Leaks
      {kKeepLess, "keep-less", "keep only what is still needed, or move what is kept to the CPU with .cpu()",
       "keep only what is still needed, or write it to disk as it comes"},
      {kGatherOnCpu, "keep-less", "gather the parts on the CPU with .cpu(), and join them once at the end",
       "keep only what is still needed, or write it to disk as it comes"},
      {kKeepLessPinned, "keep-less",
       "keep only what is still needed, or keep a copy that is not pinned: .clone()"},
      {kFreeOrReuse, "free-or-reuse", "free or reuse what this line makes, in each iteration"},
      {kDeleteModels, "delete-models",
       "delete each model and optimizer when it is done with, or keep a copy on the CPU",
       "delete each model and optimizer when it is done with"},
      {kUnregisterAtexit, "unregister-atexit",
       "call atexit.unregister when the object is done with: atexit keeps what it is given until the end"},
      {kDetachFinalizer, "detach-finalizer",
       "give weakref.finalize a function and arguments that do not refer to the object, or call detach()"},
      {kRestoreHandler, "restore-handler",
       "put the earlier handler back with signal.signal when the object is done with"},
      {kJoinThreads, "join-threads",
       "have each thread end, and join it: one that still runs or waits keeps its arguments and variables"},
      {kBreakCycle, "break-cycle",
       "break the cycle with a weakref or by deleting the attribute; gc.collect() frees it meanwhile"},
      {kBreakNativeCycle, "break-cycle",
       "break the cycle: after backward(create_graph=True) set .grad to None, or use torch.autograd.grad; "
       "in a saved-tensor hook, return tensor.detach()"},
      {kBreakGraphCycle, "break-cycle",
       "keep a tensor out of its own graph: ctx.save_for_backward() and not an attribute of ctx, and no hook "
       "that refers to it"},
      {kDropException, "drop-exception",
       "keep the exception's text and not the exception, or call traceback.clear_frames on it"},
      {kRemoveHook, "remove-hook",
       "remove the hook when it has served: keep its handle, and call handle.remove()"},
      {kDetach, "detach",
       "keep the value without its graph: .item() or .detach(); or compute it under torch.no_grad()"},
      {kClearGradients, "clear-gradients",
       "the gradients have a graph: set .grad to None after each step, or leave out create_graph=True"},
      {kCopyView, "copy-view", "keep a copy instead of a view: .clone(), or .cpu()"},
      {kDropCallback, "drop-callback",
       "drop the callback when it has served, or keep the tensor out of its closure"},
      {kLimitCache, "limit-cache",
       "give the cache a small maxsize, call cache_clear(), or keep tensors and models out of its keys and "
       "values"},
      {kLimitNativeCache, "limit-cache",
       "look for a limit on that library's cache, or a call that clears it"},
      {kClearLibraryVariable, "limit-cache",
       "that is a library's own variable: look for a call that clears it"},
      {kResetCompiler, "reset-compiler",
       "compile once and reuse the result, or call torch.compiler.reset() when a compiled function is done "
       "with"},
      {kLowerBound, "limit-cache", "lower the container's limit, or keep its entries on the CPU"},
      {kShorterUnrolling, "shorter-input",
       "take fewer iterations for each backward pass, or checkpoint each iteration"},
      {kBreakSavedCycle, "break-cycle",
       "break the cycle: the graph keeps something that refers back to it, such as a pack hook's result or a "
       "checkpointed function's closure, so put a .detach()ed tensor there; after "
       "backward(create_graph=True), set .grad to None"},
      // Spikes
      {kSaveTrainableOnly, "save-trainable-only",
       "save only the trainable weights, taken from named_parameters() and not from state_dict()"},
      {kSaveFromCpu, "save-from-cpu",
       "move each tensor to the CPU before it is converted or copied: t.cpu().float()",
       "save it in shards, one at a time"},
      {kFreeBeforeLoading, "free-first",
       "free what it replaces first, or load on the CPU: map_location=\"cpu\"",
       "free what it replaces first"},
      {kFreeBeforeRunning, "free-first",
       "run what is brought onto the GPU here on the CPU, or first free what the loop holds",
       "first free what the loop holds"},
      {kLimitInput, "limit-input", "limit the largest input: truncate it, split it, or batch by size"},
      {kSmallerBatchInPhase, "smaller-batch", "give it smaller batches"},
      {kReuseModel, "reuse-model", "pass the model that is already on the GPU, and do not load it again"},
      // Work that does not fit
      {kReleaseOutputs, "release", "keep only the loss: delete the model's outputs before backward"},
      {kDropGradientsEarly, "release", "call zero_grad() before the forward pass, and not after it"},
      {kNoGrad, "no-grad",
       "run the model under torch.no_grad(): it keeps activations for a backward pass that does not come"},
      {kAutocastCache, "autocast-cache",
       "have autocast cast each weight once: one autocast around the whole pass, with cache_enabled=True"},
      {kFusedOptimizer, "fused-optimizer",
       "use the fused optimizer, whose step makes no copies of the weights"},
      {kForLoopOptimizer, "fused-optimizer",
       "give the optimizer foreach=False, so that its step makes no copies of all the weights"},
      {kSyncEachBatch, "sync-each-batch",
       "reduce the gradients after each batch, so that they accumulate sharded"},
      {kChunkedLoss, "chunked-loss", "compute the head and the loss in chunks"},
      {kChunkTensor, "chunk-tensor",
       "compute that tensor in chunks, or check its shape for an unintended broadcast"},
      {kCheckpointing, "checkpointing", "turn on activation checkpointing"},
      {kSmallerBatch, "smaller-batch", "halve the batch"},
      {kSmallerOptimizer, "smaller-optimizer", "keep the optimizer's state in 8 bits"},
      {kBfloat16Weights, "bfloat16-weights", "keep the weights in bfloat16"},
      {kQuantizedWeights, "quantized-weights", "keep the frozen weights in 4 bits"},
      {kAdapters, "adapters", "freeze the model and train adapters (LoRA)"},
      {kShorterInput, "shorter-input", "halve the input's length"},
      {kShard, "shard", "shard over two GPUs"},
      {kShardFurther, "shard", "shard over twice as many GPUs"},
      {kWrapPolicy, "wrap-policy",
       "give FSDP a wrap policy, so that it gathers one block at a time and not the whole model"},
      {kSpreadModel, "spread-model",
       "spread the model over more GPUs or offload part of it, as with device_map=\"auto\"",
       "spread the model over more GPUs, or quantise it"},
      {kSmallerTensors, "take-less",
       "make the tensors of these lines smaller, or use a GPU with more memory"},
      {kTakeLess, "take-less", "take less at these lines, or use a GPU with more memory"},
      {kPinLess, "pin-less", "pin less at a time, or raise the limit on locked memory (ulimit -l)"},
      // PyTorch's cache
      {kExpandableSegments, "expandable-segments",
       "set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, which lets free pieces join up"},
      {kLongLivedFirst, "long-lived-first",
       "make these long-lived tensors first, or as one tensor, so that they do not lie between short-lived "
       "ones"},
      {kLargestInputFirst, "largest-input-first",
       "run the largest input first, or pad inputs to a few sizes"},
      {kReuseStream, "reuse-stream",
       "if it runs on a new CUDA stream each time, reuse one: each stream has a cache of its own"},
      {kCaptureIntoOnePool, "share-graph-pool",
       "capture the graphs into one pool: torch.cuda.graph(g, pool=torch.cuda.graph_pool_handle())"},
      {kShareGraphPool, "share-graph-pool",
       "let the graphs share one pool, or delete those that are no longer replayed"},
      {kEmptyCache, "empty-cache", "call torch.cuda.empty_cache() just before this line"},
      {kAllowEmptyingCache, "empty-cache",
       "turn that option off, or call torch.cuda.empty_cache() just before this line"},
      {kLeaveRoom, "leave-room",
       "leave room outside PyTorch: torch.cuda.set_per_process_memory_fraction, or smaller tensors"},
      // Other processes and GPUs
      {kFreeGpu, "free-gpu", "wait for them or end them, or choose a free GPU with CUDA_VISIBLE_DEVICES"},
      {kGpuForEachProcess, "set-device",
       "give each process a GPU of its own: call torch.cuda.set_device with its local rank before any other "
       "use of CUDA, or start fewer"},
      {kGpuForEachRank, "set-device",
       "give each rank its own GPU before it allocates: torch.cuda.set_device(local_rank)"},
      {kSetDeviceFirst, "set-device",
       "call torch.cuda.set_device(local_rank) before the first use of CUDA, in every thread"},
      {kNameDevice, "name-device",
       "name the device at these lines: \"cuda\" is GPU 0 in every thread that has not called set_device"},
      {kMapLocation, "map-location",
       "load with map_location=\"cpu\": tensors go back to the GPU that they were saved from"},
      {kKeepModelSpread, "keep-model-spread",
       "do not move a model that is spread over GPUs; move only its inputs"},
      {kRebalance, "rebalance",
       "move part of this to the other GPUs: rebalance the device map, or compute the loss where each output "
       "is"},
      // Savings that save nothing
      {kTrainingMode, "training-mode", "call model.train(): a model that was just loaded is in eval mode"},
      {kCallCheckpoint, "checkpointing",
       "check that the modules' forward reads the setting, and calls checkpoint()"},
      {kCheckpointEachBlock, "checkpointing",
       "checkpoint each block, or a few blocks at a time, and not the whole model"},
      {kSeveralSegments, "checkpointing",
       "use several segments: checkpoint_sequential does not checkpoint its last"},
      {kStartMoreRanks, "shard",
       "start one process for each GPU, with torchrun or accelerate launch; two would save {saves}"},
      // The host's memory
      {kFewerPinnedTensors, "pin-less", "keep fewer pinned tensors, or turn pin_memory off"},
      {kProfileHeap, "profile-heap",
       "look for what the job keeps or offloads on the CPU; a heap profiler names the line"},
      {kPrefetchLess, "prefetch-less",
       "lower the DataLoader's prefetch_factor or num_workers, and clear /dev/shm"},
      {kFewerWorkers, "fewer-workers", "use fewer DataLoader workers or processes on this host"},
      {kRaiseCgroupLimit, "more-ram",
       "raise the limit: --mem in Slurm, --memory in Docker, limits.memory in Kubernetes"},
      {kLargerHost, "more-ram", "use a host with more memory"},
      // One framework's, by the table in frameworks.cpp
      {kFreeAccelerator, "free-memory",
       "call accelerator.free_memory() between trials: an Accelerator keeps every model and optimizer that "
       "it has prepared"},
      {kLeaveOutOfPrepare, "keep-model-spread",
       "leave a model that is spread over GPUs out of prepare(), or pass device_placement=False"},
      {kEvalAccumulation, "eval-accumulation",
       "set eval_accumulation_steps, or shrink the logits with preprocess_logits_for_metrics: the Trainer "
       "keeps them all on the GPU",
       "shrink the logits with preprocess_logits_for_metrics: the Trainer keeps them all"},
      {kReuseCommunicator, "reuse-communicator",
       "reuse one process group or communicator, or destroy each: "
       "torch.distributed.destroy_process_group(group)"},
      {kFewerFftPlans, "limit-cache",
       "each new shape makes a plan: pad inputs to a few lengths, or keep fewer plans, as with "
       "torch.backends.cuda.cufft_plan_cache.max_size"},
      {kFreeCupyArrays, "free-or-reuse",
       "delete the arrays that are done with; CuPy's pool gives back what is unused with free_all_blocks()"},
      {kNoPreallocation, "no-preallocation",
       "set XLA_PYTHON_CLIENT_PREALLOCATE=false, so that JAX takes only what it uses"},
      // vLLM's
      {kVllmRaiseUtilization, "gpu-memory-utilization", "give vLLM more of the card"},
      {kVllmWhatIsFree, "gpu-memory-utilization", "ask for no more than is free"},
      {kVllmSmallerCache, "smaller-kv-cache", "leave room beside a smaller KV cache"},
      {kVllmPostpone, "smaller-kv-cache", "until then, a smaller KV cache puts the failure off"},
      {kVllmLargerCache, "larger-kv-cache", "make the KV cache large enough for one request"},
      {kVllmMaxModelLen, "max-model-len", "allow only shorter requests"},
      {kVllmCacheDtype, "kv-cache-dtype", "keep keys and values in 8 bits"},
      {kVllmSmallerStep, "max-num-batched-tokens", "do less in each step"},
      {kVllmEager, "enforce-eager", "do without CUDA graphs"},
      {kVllmMoreGpus, "tensor-parallel-size", "spread the model over more GPUs"},
      {kVllmQuantize, "quantized-weights", "keep the weights in 8 bits"},
      {kVllmLargerGpu, "take-less", "use a smaller model, or GPUs with more memory"},
  });
}();

constexpr bool has_each_remedy_in_order() {
  size_t index = 0;
  return std::ranges::all_of(
             kRemedyWords, [&](const RemedyWords& row) { return static_cast<size_t>(row.id) == index++; }) &&
         index == static_cast<size_t>(RemedyId::kCount);
}
static_assert(has_each_remedy_in_order());

}  // namespace

std::string_view name_of(RemedyId id) { return kRemedyWords[static_cast<size_t>(id)].name; }

std::string remedy_text(const Remedy& remedy) {
  const RemedyWords& words = kRemedyWords[static_cast<size_t>(remedy.id)];
  std::string text(remedy.lacks_host_room ? words.without_offloading : words.text);
  if (remedy.id == RemedyId::kSmallerBatch && remedy.batch_size) text += ", from {batch} to {half}";
  if (const std::string flag = flag_text(remedy); !flag.empty()) text.append(": ").append(flag);
  return fmt::format(fmt::runtime(text), fmt::arg("saves", size_text(remedy.saves_bytes.value_or(0))),
                     fmt::arg("batch", remedy.batch_size),
                     fmt::arg("half", remedy.batch_size ? std::to_string(remedy.batch_size / 2) : "HALF"),
                     fmt::arg("layer", remedy.layer.empty() ? "block" : remedy.layer));
}

std::string effect_text(const Remedy& remedy) {
  std::string text;
  if (remedy.saves_bytes && (is_replayed(remedy.id) || remedy.is_enough.has_value()))
    text =
        fmt::format(fmt::runtime(remedy.is_of_lower_bound ? "saves {} of what is known" : "saves about {}"),
                    size_text(*remedy.saves_bytes));
  if (text.empty() && remedy.is_enough == true) return "that should be enough";
  return remedy.is_enough ? text + (*remedy.is_enough ? ", which is enough" : "; not enough") : text;
}

}  // namespace gpumemtrace::analyzer
