// Follows one thread through its Python loops, by comparing its frames with those of the sample before.
//
// A range, a list and the like show how far they have come. Any other loop has iterated when a frame in it
// is found at an earlier instruction, or at the same one with other variables or in another operation.
//
// Libraries' loops count like the user's, except within an operation: a model call, a step or a load.
#pragma once
#include "preload/loops/code_cache.h"
#include "preload/system/job_thread.h"
#include "trace/event.h"

namespace gpumemtrace::loops {

// What takes the ledger to where a thread now is.
struct Steps {
  bool goes_on = false;  // some loop has ended or iterated, as in trace::Action::kLoopsGoOn
  size_t loops = 0;
  int64_t iterations = 0;
  std::vector<trace::Event> begun;
};

class Follower {
 public:
  // The first `unmoved` frames are as they were at the last sample.
  void sample(CodeCache& cache, std::span<const stacks::RunningFrame> outer_first, size_t unmoved,
              const OpenOperation& operation, Steps& out);

  // Whether the last sample was in this call of an operation, and found no loop within it.
  bool is_at_rest_in(const OpenOperation& operation) const {
    return operation.number && now_.operation == operation.number &&
           (now_.loops.empty() || !now_.loops.back().in_operation);
  }

 private:
  struct Frame {
    stacks::RawFrame raw;
    const Code* code;           // not to be followed once the frame has moved
    uint64_t variables;         // where nothing better tells that it has moved
    uint32_t index, loops_end;  // among all the thread's frames, and its loops
    CodePlace place;
    bool in_operation, is_decoded, calls_finalizer;
  };
  struct Loop {
    size_t frame;
    int number;  // in its code; kAbsent stands for the calls of the thread's outermost function of the user's
    bool in_operation;
    bool is_fetching = false;  // its next item
    const uintptr_t* slot = nullptr;
    Iterator iterator{};

    void read_iterator(const CodeCache& cache, const Frame& its_frame);
  };
  struct State {
    std::vector<Frame> frames;  // the outermost first
    std::vector<Loop> loops;
    uint64_t operation = 0;
    size_t loops_before(size_t frame) const { return frame ? frames[frame - 1].loops_end : 0; }
  };
  struct Move {
    size_t loops = 0;        // that are still in the same run
    int64_t iterations = 0;  // that the innermost of those has begun
  };

  using CodeKey = std::pair<const void*, uint32_t>;  // with its generation
  struct Hash {
    size_t operator()(const CodeKey& key) const {
      return aggregate::Scatter()(reinterpret_cast<uintptr_t>(key.first) + key.second);
    }
  };

  const Code& code_of(CodeCache& cache, const stacks::RawFrame& raw);
  RARE const Code& learn_code(CodeCache& cache, const stacks::RawFrame& raw);
  bool calls_finalizer(CodeCache& cache, std::span<const stacks::RunningFrame> outer_first, size_t index);
  void add_loops(const CodeCache& cache, const stacks::RunningFrame& running, size_t depth,
                 bool counts_calls);
  void read(CodeCache& cache, std::span<const stacks::RunningFrame> outer_first, size_t kept, size_t first,
            const void* caller);
  std::optional<Move> read_again(const CodeCache& cache, std::span<const stacks::RunningFrame> outer_first,
                                 size_t loops);
  uint64_t variables_of(const CodeCache& cache, const stacks::RunningFrame& running, size_t frame) const;
  std::optional<Move> move_of(size_t loop, const Iterator& was) const;
  Move compare(size_t first_frame) const;
  Move repeat(size_t loops, size_t frame) const;
  uint64_t key_of(const Loop& loop) const;

  State now_, before_;
  aggregate::FlatMap<CodeKey, std::shared_ptr<const Code>, Hash> codes_;
};

}  // namespace gpumemtrace::loops
