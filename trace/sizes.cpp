#include "trace/sizes.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace gpumemtrace {
namespace {

std::optional<double> bytes_in_unit(std::string unit) {
  for (char& letter : unit) letter = static_cast<char>(letter | ' ');
  if (unit.empty() || unit == "b") return 1;
  const size_t power = std::string_view("kmgt").find(unit[0]) + 1;
  const std::string rest = unit.substr(1);
  if (power == 0 || !(rest.empty() || rest == "i" || rest == "ib" || rest == "b")) return std::nullopt;
  return std::pow(rest == "b" ? 1000 : 1024, power);
}

}  // namespace

// A file from Windows leaves a carriage return in a variable, and a web page has no-break spaces.
std::string_view without_spaces_around(std::string_view text) {
  for (size_t before = 0; std::exchange(before, text.size()) != text.size();) {
    for (const std::string_view space : {" ", "\t", "\r", "\n", "\u00a0", "\u202f"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

int64_t parse_size(std::string_view text) {
  const std::string_view size = without_spaces_around(text);
  const std::string_view digits = size.substr(0, size.find_first_not_of("0123456789."));
  double number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  const auto unit = bytes_in_unit(std::string(without_spaces_around(size.substr(digits.size()))));
  if (error != std::errc() || end != digits.end() || !unit)
    throw std::invalid_argument(fmt::format("'{}' is not a size such as 24GiB or 500MB", text));
  if (number * *unit > 0x1p44)
    throw std::invalid_argument(fmt::format("'{}' is more than the limit of 16 TiB", text));
  return std::llround(number * *unit);
}

int64_t parse_max_size(std::string_view text) {
  const int64_t bytes = parse_size(text);
  if (bytes < 1'000'000)
    throw std::invalid_argument(fmt::format("'{}' is less than the 1 MB that a trace needs", text));
  return bytes;
}

}  // namespace gpumemtrace
