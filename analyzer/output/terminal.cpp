#include "analyzer/output/terminal.h"

#include <fmt/color.h>
#include <unistd.h>

#include <array>
#include <bit>

#include "trace/environment.h"

namespace gpumemtrace::analyzer {
namespace {

// Also those that break a line, or turn the direction of the text after them.
bool is_control(uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

// The length of the character that begins the text, or 0 if it is broken or a control character.
size_t printable_length(std::string_view text) {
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
