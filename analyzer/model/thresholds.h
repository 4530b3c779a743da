// The numbers that verdicts turn on, each with its reason.
#pragma once
#include <cstdint>

namespace gpumemtrace::analyzer {

struct Fraction {
  int64_t numerator, denominator;

  // Divides first, since a request can be of any size.
  constexpr int64_t of(int64_t whole) const {
    return whole / denominator * numerator + whole % denominator * numerator / denominator;
  }
};

// The larger part of something, which then speaks for the whole.
constexpr Fraction kMost{1, 2};

// ---- Loops

// Fewer rises are jumps, such as a warm-up or a schedule, and show no trend.
constexpr int64_t kFewestIterations = 6;
// Unless there was one in every iteration, as over five folds.
constexpr int64_t kFewestEvenRises = 4;
// Fewer iterations show nothing at all, even at a failure.
constexpr int64_t kFewestRepeats = 3;
// Of a loop's iterations. Steps or calls that differ from them by less are one in each, but for a few.
constexpr Fraction kSameCount{1, 4};
// Of the growth. With less gained within its runs, a loop only takes part in the growth of the one around it.
constexpr Fraction kGainedInRuns{3, 5};

// ---- The shape of growth

// Of what even growth would add in a quarter of the loop. Noise and rounding take less from a real leak.
constexpr Fraction kEvenSlope{2, 5};
// Likewise. A full buffer whose entries vary in size still creeps up by so much.
constexpr Fraction kStoppedSlope{1, 10};
// Of the loop. Growth that is half done by then is a cache's.
constexpr Fraction kHalfOfSlowingGrowth{2, 7};
// Of the growth. A site that had held so much before, and given it back, works in rounds.
constexpr Fraction kEarlierRound{1, 4};
// Of the loop. A climb that begins later is the last of at least three rounds.
constexpr Fraction kLastOfManyRounds{2, 3};
// Of the rate before that climb. Unless the whole is so much steeper, the climb is more of the same.
constexpr Fraction kFasterRise{11, 10};
// Of a loop's allocations. After more than these, the job has moved on from it.
constexpr Fraction kRestOfJob{1, 4};
// Likewise. What is built and then kept for so long is there to be used.
constexpr Fraction kLongUse{2, 1};
// Of what was gathered. A block so large that follows it is its concatenation.
constexpr Fraction kJoinedParts{9, 10};
// Of the earlier size. Rounding alone makes temporaries differ by less.
constexpr Fraction kLargerTemporary{11, 10};
// Of the tensors at a failure. Less growth, which is also less than the request, is judged by its own shape.
constexpr Fraction kContributingGrowth{1, 10};

// Of the gradients and state that the last inventory expected. It may have been half the job ago.
constexpr Fraction kUnfrozenSinceInventory{4, 1};

// ---- Growth that is worth telling

constexpr int64_t kLeastLeak = 1 << 20;
// A few scalars a step are a list of losses or the like, which matters only in a very long run.
constexpr int64_t kScalarsPerIteration = 4096, kLeastLeakOfScalars = 64 << 20;
// Of the peak. Less evidence takes more at stake.
constexpr Fraction kUnprovenGrowth{1, 4};
// Of the peak, and in all. Less is not seen on a chart, so growth that is no fault needs no explaining.
constexpr Fraction kVisibleGrowth{1, 8};
constexpr int64_t kLeastVisibleGrowth = 16 << 20;
// Of the leak. A phase whose calls keep less is innocent of it.
constexpr Fraction kInnocentPhase{1, 100};

// ---- Warning a running job

// Of the room that a leak began with. Most growth that ends by itself takes less, and most of the time is
// left.
constexpr Fraction kRoomAtFirstWarning{1, 4};
// Likewise. Fragmentation can end the job before all of it is gone.
constexpr Fraction kRoomAtLastWarning{4, 5};
// Of the room with the idle cache in it. PyTorch gives back whole segments before it fails.
constexpr Fraction kLeastUsableRoom{1, 3};
// Of the room that is left.
constexpr Fraction kRoomBetweenChecks{1, 8};

// ---- Memory that is left over

constexpr int64_t kLeastRetained = 16 << 20;
// Of the peak. Less is not worth a change.
constexpr Fraction kNotableRetained{1, 10};
// Of the tensors at a failure whose shortfall is only a lower bound. Less may have been the last straw.
constexpr Fraction kDominantRetained{1, 5};

// ---- Spikes

constexpr int64_t kLeastSpike = 64 << 20;
// Of the steady peak. Batches vary by less.
constexpr Fraction kSpikeOfBatch{1, 1};
// Likewise. Saving and loading should take next to nothing.
constexpr Fraction kSpikeOfCopy{1, 2};
// Likewise, at a failure. An iteration that needs only so much more was never safe.
constexpr Fraction kSpikeAtFailure{1, 20};
// Times the usual number of elements. Such a batch is the cause, however little it had taken when it failed.
constexpr double kOddBatch = 1.5;

// ---- Weighing one cause against another

// Of the memory at a failure or a peak. A smaller leak may only have been the last straw.
constexpr Fraction kDominantLeak{1, 4};
// Of a finding's largest line. A smaller line does not make two findings one.
constexpr Fraction kMajorLine{1, 4};
// Of what a request lacked. Freeing less is not worth trying.
constexpr Fraction kHelpfulRelease{1, 4};
// Fewer forward passes would not have shown a leak, and so do not rule one out.
constexpr int64_t kPassesToRuleOutLeak = 3;
// The first step makes the optimizer's state, and the second is the first to run beside it.
constexpr int64_t kStepsToSettle = 2;

// ---- Other processes and libraries

// The most that PyTorch's segment, or a pool's step, adds to a request. With more free, the card was no
// limit.
constexpr int64_t kLargestRounding = 32 << 20;
// Of the card. A job that fails for want of what a desktop or an idle context takes is simply too large.
constexpr Fraction kLargeOutsider{1, 10};
// A little of the cache is always idle, and a call that names no size can need much.
constexpr int64_t kLeastIdleForUnknownNeed = 64 << 20;

// ---- Pools that are taken at start-up

// Of the card. A pool is meant to serve a whole job.
constexpr Fraction kLeastPool{1, 4};
// Of the card. Less in one piece can be an ordinary buffer, unless its library is known to take a pool.
constexpr Fraction kLeastUnknownPool{1, 2};
// Of the card. A pool of tensors is sized to fill what the model left.
constexpr Fraction kFilledByPool{2, 3};
// A pool of tensors has one or two for each layer.
constexpr int64_t kFewestPoolTensors = 4;
// A pool's tensors are made in one go, with only a few small ones between them.
constexpr int64_t kMostAllocationsPerPoolTensor = 64;
// Counted in allocations. A pool is used for longer than it took to make, and a late buffer is not.
constexpr int64_t kPoolUsedTimesLonger = 2;

// ---- Fragmentation

// Of the reserved memory. A few per cent are always idle, and a job that lacks those is simply too large.
constexpr Fraction kNotableIdleCache{1, 8};
// Of the reserved memory. So much is the cause even of a failure that is also a spike or an imbalance.
constexpr Fraction kDominantIdleCache{1, 3};
// Of the cache at the highest reading. If tensors took more of it at another moment, it is not simply idle.
constexpr Fraction kCacheUsedAtPeak{1, 4};
// Without a failure. Inputs of random size alone strand two or three times their largest.
constexpr int64_t kReservedTimesTensors = 4;
// Without a failure. The allocator's smallest segments add up to less.
constexpr int64_t kLeastOverReserved = 128 << 20;
// Of a line's segments. The first ones are the warm-up's, and of any size.
constexpr Fraction kWarmUpSegments{1, 4};
// Of the earlier size. Rounding to 2 MiB alone makes segments differ by less.
constexpr Fraction kGrownSegment{5, 4};

// ---- A job that does not fit

// Of the need. One tensor so large is the fault, whatever the batch.
constexpr Fraction kOutsizeRequest{1, 3};
// Of a layer's weights. One that differs by less, as by a table of positions, is like it.
constexpr Fraction kLikeLayer{1, 50};

// ---- What tensors are

// PyTorch's allocator hands out a free block whole unless more than this would be left of it.
constexpr int64_t kLargestSlack = 1 << 20;
// Bytes for each element of the model's first tensor. No other tensor of the same batch has more.
constexpr Fraction kLargestInput{16, 1};
// Of a last layer's inputs. With so many outputs it is a vocabulary, whose logits outweigh a layer's
// activations.
constexpr Fraction kLeastWidening{4, 1};
// Of the logits. A loss that leaves out the first or last token makes slightly smaller ones.
constexpr Fraction kLogitsSize{3, 4};
// With fewer samples, a value for each pair takes no more than their features do.
constexpr int64_t kLeastPairwiseBatch = 256;
// Of the tensors. The kinds are not corrected by less, since an iteration lacks its smallest tensors.
constexpr Fraction kLeastCorrection{1, 50};
// Of the largest that a layer makes last. What is smaller is a statistic, and not its output.
constexpr Fraction kLayerOutput{1, 16};
// Of the weights. One line that keeps so nearly as much, in as many tensors, has copied them.
constexpr Fraction kCopyOfWeights{1, 50};

// ---- Remedies

// Of the peak. Less is within the error of the replay.
constexpr Fraction kLeastUsefulRemedy{1, 50};
// Of the peak, and in all. A job that has no trouble is not told of less.
constexpr Fraction kNotableRemedy{1, 10};
constexpr int64_t kLeastPeakForRemedies = 256 << 20;
// Of the tensors. Smaller groups of a model's own tensors say no more than its kinds do.
constexpr Fraction kTellingWeights{1, 4};
// Of what PyTorch may reserve. The rest lies in pieces between tensors.
constexpr Fraction kUsableCache{19, 20};

// Times the batch. So far from what was seen, the tensors that were too small to be listed would count.
constexpr double kMostBatchGrowth = 1024;
// Of the whole, for work that is done in chunks.
constexpr Fraction kChunk{1, 16};
// Bytes for each value: 8 bits and a float32 scale for each 256, or 4 bits and one for each 64.
constexpr Fraction kSmallStateBytes{65, 64}, kQuantizedBytes{9, 16};
// Of the weights: what adapters of a usual rank add, and the least in linear layers that makes them worth
// having.
constexpr Fraction kAdapterShare{1, 100}, kLeastAdaptable{1, 100};
// Of the weights' shards. Gradients that are so much larger are not sharded.
constexpr Fraction kUnsyncedGradients{3, 2};

// ---- Savings that save nothing

// Less is no reason to change a job.
constexpr int64_t kLeastSaving = 16 << 20;
// Of the activations of the blocks that do not run. The rest is their inputs, which checkpointing keeps.
constexpr Fraction kBlockInterior{7, 8};
// Fewer tensors are one layer's, which cannot be split further.
constexpr int64_t kFewestRecomputedTensors = 8;
// A line that has so many tensors live at once is in several layers of the segment.
constexpr int64_t kFewestLayersInSegment = 4;
// Of a line's live tensors. With two segments or more, each backward pass makes at least twice as many.
constexpr Fraction kRecomputedAtOnce{5, 4};
// Of the activations at the peak. With less in it, the segment is not what sets the peak.
constexpr Fraction kDominantSegment{2, 3};

// ---- Misplacement

// Less is a buffer or a scalar, and no model.
constexpr int64_t kLeastMove = 16 << 20;
// Odds and ends land on GPU 0 by default.
constexpr int64_t kLeastStray = 1 << 20;
// Of the tensors at a failure. A smaller move did not cause it.
constexpr Fraction kDominantMove{1, 4};
// Without a failure. A move from one GPU to another is what the job asked for.
constexpr int64_t kFewestGatheredGpus = 2;
// Of the tensors on the GPU that failed. Where another holds more, the job is about evenly spread.
constexpr Fraction kUnderusedGpu{1, 2};

// ---- Ranks and GPUs that differ

// Of the median peak. The ranks of a healthy job differ a little, by their batches.
constexpr Fraction kNotableImbalance{1, 10};
// What rank 0 keeps for its logs is less.
constexpr int64_t kLeastImbalance = 4 << 20;

// ---- The axis of iterations

// Of the longest-lived site's reach. A site that stops sooner is not of the main loop.
constexpr Fraction kLastingSite{9, 10};

// ---- Comparing runs

// Less is where `.item()` and the like stage their values, which is no percentage of anything.
constexpr int64_t kLeastPinnedRise = 1 << 20;

// ---- Notebooks

// Less is a scalar or a few rows that a cell showed.
constexpr int64_t kLeastNotebookTrap = 1 << 20;
// Of the peak. A smaller old value beside its replacement did not set it.
constexpr Fraction kNotableDoubling{1, 10};

// ---- The host's memory

// Of the limit. The last reading is a moment old, and a job can take gigabytes in a second.
constexpr Fraction kNearlyFullHost{1, 20};
// On a large host, that part of the limit is more than a job takes between two readings.
constexpr int64_t kAmpleHostRoom = int64_t{2} << 30;
// Of what was taken between the last two readings. With less room, the next would have found none.
constexpr Fraction kHostRoomAtThatRate{1, 2};
// Of the limit. Less growth did not fill the host.
constexpr Fraction kNotableHostGrowth{1, 20};

}  // namespace gpumemtrace::analyzer
