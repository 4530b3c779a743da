// How a line of a user's file is kept.
#pragma once
#include <algorithm>
#include <string_view>

namespace gpumemtrace::trace {

constexpr std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

constexpr std::string_view as_source_line(std::string_view line) {
  constexpr size_t kLongest = 200;
  line.remove_prefix(std::min(line.find_first_not_of(" \t\r"), line.size()));
  return line.substr(0, std::min(line.find_last_not_of(" \t\r") + 1, kLongest));
}

}  // namespace gpumemtrace::trace
