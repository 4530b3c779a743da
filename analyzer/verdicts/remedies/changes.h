// What each remedy would do to the tensors of an iteration. One that is in force, or does not apply, does
// nothing.
#pragma once
#include "analyzer/model/iteration.h"
#include "analyzer/verdicts/remedy.h"

namespace gpumemtrace::analyzer {

// What is known of the job as a whole.
struct Setting {
  const trace::Trace& trace;
  const Facts& facts;
  const Iteration& highest;
  int64_t request_bytes = 0;  // that was refused

  bool trains() const { return facts.text("optimizer") || trace.process.progress.backwards > 0; }
  int64_t ranks() const { return facts.number("shard_ranks").value_or(1); }
};

namespace changes {

using Apply = void(const Setting&, Iteration&);
Apply release_logits, drop_gradients_early, drop_graph, cache_casts, fuse_step, step_in_for_loop,
    sync_each_batch, chunk_loss, chunk_request, checkpoint_layers, halve_batch, shrink_state, halve_precision,
    quantize_weights, train_adapters, halve_length, shard_over_two, shard_further;

}  // namespace changes

struct Change {
  RemedyId remedy;
  changes::Apply* apply;
};

// The cheapest first, which is also an order in which they can be applied one after another.
inline constexpr auto kChanges = std::to_array<Change>({
    {RemedyId::kReleaseOutputs, changes::release_logits},
    {RemedyId::kDropGradientsEarly, changes::drop_gradients_early},
    {RemedyId::kNoGrad, changes::drop_graph},
    {RemedyId::kAutocastCache, changes::cache_casts},
    {RemedyId::kFusedOptimizer, changes::fuse_step},
    {RemedyId::kForLoopOptimizer, changes::step_in_for_loop},
    {RemedyId::kSyncEachBatch, changes::sync_each_batch},
    {RemedyId::kChunkedLoss, changes::chunk_loss},
    {RemedyId::kChunkTensor, changes::chunk_request},
    {RemedyId::kCheckpointing, changes::checkpoint_layers},
    {RemedyId::kSmallerBatch, changes::halve_batch},
    {RemedyId::kSmallerOptimizer, changes::shrink_state},
    {RemedyId::kBfloat16Weights, changes::halve_precision},
    {RemedyId::kQuantizedWeights, changes::quantize_weights},
    {RemedyId::kAdapters, changes::train_adapters},
    {RemedyId::kShorterInput, changes::halve_length},
    {RemedyId::kShard, changes::shard_over_two},
    {RemedyId::kShardFurther, changes::shard_further},
});

}  // namespace gpumemtrace::analyzer
