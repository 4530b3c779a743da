// wcstombs would follow the job's locale, which is mostly "C".
#pragma once
#include <cstdint>
#include <string>

namespace gpumemtrace {

inline void append_utf8(std::string& out, uint32_t character) {
  // Python keeps each undecodable byte of a file name as a surrogate.
  if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
    return out.push_back(static_cast<char>(character));
  }
  const int tail = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  out.push_back(static_cast<char>(0xff80 >> tail | character >> 6 * tail));
  for (int index = tail - 1; index >= 0; --index) {
    out.push_back(static_cast<char>(0x80 | (character >> 6 * index & 0x3f)));
  }
}

}  // namespace gpumemtrace
