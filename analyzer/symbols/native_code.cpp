#include "analyzer/symbols/native_code.h"

#include <algorithm>

#include "trace/installed_path.h"

namespace gpumemtrace::analyzer {
namespace {

using Words = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view text, Words starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

bool contains_any(std::string_view text, Words parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

std::string_view last_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_library_source(std::string_view path) {
  // clang-format off
  return trace::installed_path(path) ||
         starts_with_any(path, {"/usr/include/", "/usr/lib/", "/usr/lib64/", "/usr/local/include/", "/usr/local/cuda",
                                "/opt/nvidia/", "/opt/rh/"}) ||
         contains_any(path, {"/include/c++/", "/lib/gcc/", "/lib/clang/", "/sysroot/", "/targets/x86_64-linux/",
                             "/include/ATen/", "/include/c10/", "/include/torch/", "/include/pybind11/",
                             "/include/crt/", "/include/cccl/", "/include/cub/", "/include/thrust/", "/cub/cub/",
                             "/thrust/thrust/", "/thrust/detail/", "/thrust/system/", "/libcudacxx/"}) ||
         starts_with_any(last_part(path), {"cuda_runtime.h", "cuda_runtime_api.h", "tmpxft_"});
  // clang-format on
}

}  // namespace

bool is_library_module(std::string_view path) {
  // clang-format off
  return trace::installed_path(path) ||
         starts_with_any(path, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/local/cuda", "linux-vdso"}) ||
         contains_any(path, {"/lib-dynload/", "/gpumemtrace/simulator/"}) ||
         starts_with_any(last_part(path), {
             "ld-linux", "libc.so", "libpthread", "libstdc++", "libc++", "libgcc_s", "libgomp", "libffi", "libpython",
             "python3", "libgpumemtrace", "libc10", "libtorch.so", "libtorch_cpu", "libtorch_cuda", "libtorch_python",
             "libtorch_nvshmem", "libcuda.so", "libcudart", "libcublas", "libcudnn", "libcufft", "libcufile", "libcupti",
             "libcurand", "libcusolver", "libcusparse", "libcutensor", "libnccl", "libnvidia-", "libnvinfer", "libnvjpeg",
             "libnvrtc", "libnvshmem"});
  // clang-format on
}

// These libraries come without debug information, and a function of the user's may be named like theirs.
bool is_static_cuda(const trace::Frame& frame) {
  if (frame.line || !frame.function) return false;
  const std::string_view name = *frame.function;
  const size_t capital = name.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  const Words prefixes{"cu", "cuda", "cublas", "cudnn", "cufft", "curand", "cusolver", "cusparse", "nccl"};
  return starts_with_any(name, {"__cuda", "cudart::", "libcudart_static_"}) ||
         (capital != std::string_view::npos && name.find(':') == std::string_view::npos &&
          std::ranges::find(prefixes, name.substr(0, capital)) != prefixes.end());
}

bool is_foreign_caller(const trace::Frame& frame) {
  return starts_with_any(last_part(frame.file), {"libffi", "_ctypes", "_cffi", "<generated"});
}

bool is_built_in(const trace::Frame& frame) {
  if (frame.source_file) return is_library_source(*frame.source_file);
  return is_static_cuda(frame) || frame.function == "_start" ||
         starts_with_any(
             frame.function.value_or(""),
             {"std::", "__gnu_cxx::", "thrust::", "cub::", "c10::", "at::", "torch::", "pybind11::"});
}

}  // namespace gpumemtrace::analyzer
