// A sanitizer looks up the C library's functions while its own stand in for them and cannot yet be called.
// So these, which every name in dlsym passes, call none.
#pragma once
#include <cstddef>
#include <initializer_list>

namespace gpumemtrace::hooks {

// The prefix's length, or 0 if the name does not begin so.
inline size_t match_prefix(const char* name, const char* prefix) {
  size_t length = 0;
  for (; prefix[length]; ++length) {
    if (name[length] != prefix[length]) return 0;
  }
  return length;
}

// The names that exports.map lets out.
inline bool is_of_cuda(const char* symbol) {
  for (const char* prefix : {"cu", "cuda", "cupti", "cublas"}) {
    const size_t end = match_prefix(symbol, prefix);
    if (end && symbol[end] >= 'A' && symbol[end] <= 'Z') return true;
  }
  return false;
}

}  // namespace gpumemtrace::hooks
