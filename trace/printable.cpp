#include "trace/printable.h"

#include <array>
#include <bit>
#include <cstdint>

namespace gpumemtrace {

// Also those that break a line, or turn the direction of the text after them.
static bool is_control(uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

size_t printable_length(std::string_view text) noexcept {
  const auto byte = [&](size_t index) { return static_cast<unsigned char>(text[index]); };
  if (byte(0) < 0x80) return is_control(byte(0)) ? 0 : 1;
  const size_t length = std::countl_one(byte(0));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = byte(0) & (0xffU >> length);
  for (size_t index = 1; index < length; ++index) {
    if (std::countl_one(byte(index)) != 1) return 0;
    code = code << 6 | (byte(index) & 0x3fU);
  }
  // A lax terminal takes a longer spelling of ESC for ESC.
  constexpr std::array<uint32_t, 3> kLeastOfLength{0x80, 0x800, 0x10000};
  const bool is_valid =
      code >= kLeastOfLength[length - 2] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return is_valid && !is_control(code) ? length : 0;
}

}  // namespace gpumemtrace
