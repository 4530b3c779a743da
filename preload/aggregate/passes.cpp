#include "preload/aggregate/passes.h"

namespace gpumemtrace::aggregate {
namespace {

using trace::Category;

// A job may make modules without end.
constexpr size_t kMostModules = 4096;

uint64_t call_key_of(const trace::Event& call) {
  return call.address << 2 | (call.detail & trace::kInEvalMode) << 1 | uint64_t{call.no_grad};
}

}  // namespace

bool Passes::call_model(const trace::Event& call, const trace::Progress& progress) {
  if (modules_.contains(call.address) || modules_.size() == kMostModules) end_pass();
  const bool is_new_pass = modules_.empty();
  modules_.insert(call.address);
  // Nobody puts a loss function or a transform in eval mode.
  if (call.detail & trace::kWithoutWeights) return is_new_pass;
  mode_ = mode_of(call, progress);
  call_keys_.push_back(call_key_of(call));
  has_graph_ |= !call.no_grad;
  is_training_ = mode_ == Category::kTrain;
  return is_new_pass;
}

Category Passes::mode_of(const trace::Event& call, const trace::Progress& progress) const {
  const auto known = led_to_backward_.find(call_key_of(call));
  const bool is_known = known != led_to_backward_.end();
  if (is_training_ || (is_known && known->second)) return Category::kTrain;
  if (call.no_grad) return Category::kEval;
  const bool has_optimizer = call.detail & trace::kOptimizerExists;
  if (call.detail & trace::kInEvalMode) {
    // A model that was just loaded is in eval mode, and is often trained so.
    return has_optimizer && !is_known && progress.backwards == 0 ? Category::kTrain : Category::kEval;
  }
  return has_optimizer || progress.backwards ? Category::kTrain : Category::kOther;
}

void Passes::end_pass() { close(false); }

void Passes::learn_of_training() {
  close(has_graph_);
  mode_ = Category::kTrain;
}

void Passes::close(bool trained) {
  if (modules_.empty()) return;
  if (led_to_backward_.size() > kMostModules) led_to_backward_.clear();
  for (const uint64_t key : call_keys_) led_to_backward_[key] = trained;
  modules_.clear();
  call_keys_.clear();
  has_graph_ = is_training_ = false;
}

}  // namespace gpumemtrace::aggregate
