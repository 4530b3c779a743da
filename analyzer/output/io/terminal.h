// Writes lines for a person. Text from a trace cannot move the cursor or change a colour through it.
#pragma once
#include <fmt/format.h>

#include <cstdio>
#include <string>

namespace gpumemtrace::analyzer {

// Control characters and broken UTF-8 become \xNN.
std::string printable(std::string_view text);

// What `run` prints is brief, so as to fit one screen.
enum class Detail : uint8_t { kBrief, kWhole };

class Terminal {
 public:
  enum class Style { kPlain, kHeading, kAlarm, kGood, kFaint };

  explicit Terminal(FILE* stream);

  template <class... Values>
  void line(Style style, fmt::format_string<Values...> format, Values&&... values) {
    write(style, fmt::format(format, std::forward<Values>(values)...));
  }
  template <class... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    line(Style::kPlain, format, std::forward<Values>(values)...);
  }
  void blank() { write(Style::kPlain, ""); }

 private:
  void write(Style style, std::string_view text);

  FILE* stream_;
  bool colour_;
};

}  // namespace gpumemtrace::analyzer
