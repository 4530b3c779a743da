#include "analyzer/command/amounts.h"

#include <fmt/format.h>

#include <regex>

namespace gpumemtrace::analyzer {
namespace {

std::smatch match(const std::string& text, const char* pattern, const char* expected) {
  std::smatch parts;
  if (text.size() > 64 || !std::regex_match(text, parts, std::regex(pattern, std::regex::icase))) {
    throw std::invalid_argument(fmt::format("'{}' is not {}", text, expected));
  }
  return parts;
}

}  // namespace

Tolerance parse_tolerance(const std::string& text) {
  if (text.find('%') == std::string::npos) return {0, parse_size(text)};
  return {std::stod(match(text, R"( *(\d+\.?\d*|\.\d+) *% *)", "a percentage such as 5%")[1]) / 100, 0};
}

bool may_mean_a_percentage(const std::string& text) {
  return text.find_first_not_of(" .0123456789") == std::string::npos &&
         text.find_first_of("123456789") != std::string::npos && parse_size(text) <= 100;
}

}  // namespace gpumemtrace::analyzer
