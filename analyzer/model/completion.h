// Adds to an iteration that was cut short the tensors that were still to come, a stage at a time.
#pragma once
#include <map>

#include "analyzer/model/failure.h"

namespace gpumemtrace::analyzer {

class Completion {
 public:
  Completion(const trace::Trace& trace, const FailureSummary& failure, Iteration cut_short)
      : trace_(trace), failure_(failure), iteration_(std::move(cut_short)) {}

  void add_request();
  // Returns how many were to come, or nothing unless all of them are like one that has run.
  std::optional<int64_t> finish_layers();
  // Returns false if the job is in a loss of its own making, whose rest is not known.
  bool finish_loss(bool makes_logits);
  void finish_backward(const FixedCosts& fixed, bool is_whole);
  void finish_step(const FixedCosts& fixed);
  void finish_generating(int64_t full_bytes);

  Iteration& iteration() { return iteration_; }

 private:
  std::optional<bool> keeps_outputs(std::span<const LayerCall> calls) const;
  void free_output_of(const LayerCall& whole);
  int next_moment() { return iteration_.end++; }
  void add(TensorRole role, int64_t bytes, int born, int freed = Tensor::kNever) {
    if (bytes > 0) iteration_.tensors.push_back({role, bytes, born, freed});
  }
  // Drops what the pass made from that moment on, to make it anew.
  void go_back_to(int moment);
  void repeat(std::span<const Tensor> like, const LayerCall& call, const trace::Module* layer);
  std::map<int64_t, int64_t> weights_by_layer(int64_t model) const;

  const trace::Trace& trace_;
  const FailureSummary& failure_;
  Iteration iteration_;
};

}  // namespace gpumemtrace::analyzer
