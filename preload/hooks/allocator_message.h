// Reads the sizes in an error of PyTorch's allocator.
#pragma once
#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <string_view>

namespace gpumemtrace::hooks {

// The size that follows `label` and a colon, as c10's format_size wrote it; -1 if there is none.
inline int64_t size_after(std::string_view message, std::string_view label) {
  const size_t colon = message.find(": ", message.find(label));
  if (colon == std::string_view::npos) return -1;
  double number = 0;
  const char* end = std::from_chars(message.begin() + colon + 2, message.end(), number).ptr;
  if (std::isnan(number) || number < 0) return -1;
  const std::string_view unit(end, message.end());
  const int shift = unit.starts_with(" GiB")   ? 30
                    : unit.starts_with(" MiB") ? 20
                    : unit.starts_with(" KiB") ? 10
                                               : 0;
  return static_cast<int64_t>(std::min(std::ldexp(number, shift), 0x1p47));
}

}  // namespace gpumemtrace::hooks
