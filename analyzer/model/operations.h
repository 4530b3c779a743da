// Tells from a Python frame alone whether it is of a model's call, an optimizer's step or the like.
#pragma once
#include <algorithm>
#include <array>

#include "trace/users_code.h"

namespace gpumemtrace::analyzer {

// One call of these loops over layers, parameters or tokens, and none of those loops is the job's.
inline bool is_operation(const trace::Frame& frame) {
  static constexpr std::array kAnywhere{"__init__", "forward"};
  static constexpr std::array kInLibraries{
      "_apply",          "_call_impl",      "_wrapped_call_impl", "deepcopy",   "dispatch_model",
      "from_pretrained", "generate",        "get_peft_model",     "load_state", "load_state_dict",
      "prepare",         "save_pretrained", "save_state",         "save_model", "state_dict"};
  static constexpr std::array kFiles{"torch/autograd/", "torch/optim/", "torch/serialization.py",
                                     "safetensors/"};
  const auto is_named = [&](const char* name) { return frame.function == name; };
  const auto is_under = [&](const char* prefix) {
    return trace::installed_path(frame.file).value_or("").starts_with(prefix);
  };
  return frame.file == trace::kSnapshotFile || std::ranges::any_of(kAnywhere, is_named) ||
         std::ranges::any_of(kFiles, is_under) ||
         (!trace::is_users_python(frame) && std::ranges::any_of(kInLibraries, is_named));
}

}  // namespace gpumemtrace::analyzer
