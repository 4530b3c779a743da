// Divides one thread's model calls into forward passes, and tells training from evaluation.
//
// A pass goes on until a module is called a second time or something else happens. So a teacher, a student
// and a loss are one pass, and so is a hand-written loop over layers.
#pragma once
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "trace/event.h"
#include "trace/rows.h"

namespace gpumemtrace::aggregate {

class Passes {
 public:
  // Whether the call begins a new pass.
  bool call_model(const trace::Event& call, const trace::Progress& progress);
  void end_pass();
  void learn_of_training();
  void forget_mode() { mode_ = trace::Category::kOther; }

  // Holds from one model call to the next.
  trace::Category mode() const { return mode_; }

 private:
  trace::Category mode_of(const trace::Event& call, const trace::Progress& progress) const;
  void close(bool trained);

  std::unordered_set<uint64_t> modules_;
  std::vector<uint64_t> call_keys_;
  bool has_graph_ = false, is_training_ = false;
  // Whether backward followed, the last time that a module was called with a key. That tells a frozen
  // teacher and fine-tuning in eval mode from an evaluation.
  std::unordered_map<uint64_t, bool> led_to_backward_;
  trace::Category mode_ = trace::Category::kOther;
};

}  // namespace gpumemtrace::aggregate
