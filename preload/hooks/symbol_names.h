// A sanitizer looks up the C library's functions while its own stand in for them and cannot yet be called.
// So these, which every name in dlsym passes, call none.
#pragma once
#include <initializer_list>

namespace gpumemtrace::hooks {

// Null if the name does not begin so.
inline const char* after_prefix(const char* name, const char* prefix) {
  for (; *prefix; ++name, ++prefix) {
    if (*name != *prefix) return nullptr;
  }
  return name;
}

// The names that exports.map lets out.
inline bool is_of_cuda(const char* symbol) {
  for (const char* prefix : {"cu", "cuda", "cupti", "cublas"}) {
    if (const char* rest = after_prefix(symbol, prefix); rest && *rest >= 'A' && *rest <= 'Z') return true;
  }
  return false;
}

}  // namespace gpumemtrace::hooks
