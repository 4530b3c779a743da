#include "analyzer/output/io/terminal.h"

#include <fmt/color.h>
#include <unistd.h>

#include <array>

#include "trace/environment.h"
#include "trace/printable.h"

namespace gpumemtrace::analyzer {
namespace {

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
