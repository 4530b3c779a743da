// Counts the driver's refusals that the job recovered from.
#pragma once
#include <map>
#include <vector>

#include "preload/system/hot_path.h"
#include "trace/event.h"
#include "trace/rows.h"

namespace gpumemtrace::aggregate {

// The `api` of a refusal that is known only from PyTorch's error.
inline constexpr char kUnnamedCall[] = "a CUDA call";

class Refusals {
 public:
  // It is open until one of the next two calls.
  void add(const trace::Event& refusal, const trace::Progress& progress);

  // Returns whether that answers a refusal of another caller than PyTorch's allocator.
  bool note_success(const trace::Event& allocation);
  // PyTorch gave up, so what it was refused on the way is no recovery.
  void note_failure(const trace::Event& failure);
  // The job has gone on without the memory that those other callers asked for.
  void settle_others();

  void take_changes(std::vector<trace::Refusal>& out);

 private:
  struct Account {
    trace::Refusal row;
    int64_t step = -1, in_step = 0;
    bool changed = false;
  };
  struct Open {
    trace::Event event;
    int64_t step, count;
  };
  template <class Rule>
  RARE void settle(Rule is_answered);

  std::map<std::tuple<trace::StackId, trace::StackId, const char*, int>, Account> accounts_;
  std::vector<Open> open_;
};

}  // namespace gpumemtrace::aggregate
