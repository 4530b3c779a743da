#include "analyzer/output/terminal.h"

#include <fmt/color.h>
#include <unistd.h>

#include <array>
#include <bit>

#include "trace/environment.h"

namespace gpumemtrace::analyzer {
namespace {

// The length of the character that begins the text, or 0 if it is broken or a control character.
size_t printable_length(std::string_view text) {
  const auto byte = [&](size_t index) { return static_cast<unsigned char>(text[index]); };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7f ? 1 : 0;
  const size_t length = std::countl_one(byte(0));
  if (byte(0) < 0xc2 || length > 4 || length > text.size()) return 0;
  for (size_t index = 1; index < length; ++index) {
    if (std::countl_one(byte(index)) != 1) return 0;
  }
  return byte(0) == 0xc2 && byte(1) < 0xa0 ? 0 : length;
}

bool wants_colour(FILE* stream) { return isatty(fileno(stream)) && variable("NO_COLOR").empty(); }

}  // namespace

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    out += length ? std::string(text.substr(0, length))
                  : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(length ? length : 1);
  }
  return out;
}

Terminal::Terminal(FILE* stream) : stream_(stream), colour_(wants_colour(stream)) {}

void Terminal::write(Style style, std::string_view text) {
  const std::array<fmt::text_style, 5> styles{
      fmt::text_style(), fmt::emphasis::bold, fmt::emphasis::bold | fg(fmt::terminal_color::red),
      fmt::emphasis::bold | fg(fmt::terminal_color::green), fmt::emphasis::faint};
  fmt::print(stream_, "{}\n",
             fmt::format(styles[colour_ ? static_cast<size_t>(style) : 0], "{}", printable(text)));
}

}  // namespace gpumemtrace::analyzer
