// Whose code a native frame is. Nothing marks a binary as a library, so this goes by paths and names.
#pragma once
#include "trace/rows.h"

namespace gpumemtrace::analyzer {

// The system's, Python's, NVIDIA's, PyTorch's or an installed package's.
bool is_library_module(std::string_view path);

// Library code that was built into another module: a header's template, or a static library's function.
bool is_built_in(const trace::Frame& frame);

// An entry point of a statically linked CUDA library. The frames beneath it may have no names.
bool is_static_cuda(const trace::Frame& frame);

// What ctypes and cffi call through. It says no more than the line of Python above it.
bool is_foreign_caller(const trace::Frame& frame);

inline bool is_users_native(const trace::Frame& frame) {
  return !is_library_module(frame.file) && !is_built_in(frame);
}

}  // namespace gpumemtrace::analyzer
