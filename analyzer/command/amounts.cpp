#include "analyzer/command/amounts.h"

#include <fmt/format.h>

#include <regex>

namespace gpumemtrace::analyzer {
namespace {

constexpr int kMostGpus = 16;

std::smatch match(const std::string& text, const char* pattern, const char* expected) {
  std::smatch parts;
  if (text.size() > 64 || !std::regex_match(text, parts, std::regex(pattern, std::regex::icase))) {
    throw std::invalid_argument(fmt::format("'{}' is not {}", text, expected));
  }
  return parts;
}

}  // namespace

SimulatedGpus parse_gpus(const std::string& text) {
  const auto parts =
      match(text, R"( *(\d{1,6}) *(?:x|×) *(.+))", "a number of GPUs and their size, such as 2x24GiB");
  const SimulatedGpus gpus{std::stoi(parts[1]), parse_size(parts.str(2))};
  if (gpus.count < 1 || gpus.count > kMostGpus) {
    throw std::invalid_argument(fmt::format("'{}': the simulator has 1 to {} GPUs", text, kMostGpus));
  }
  if (gpus.capacity_bytes < (1 << 20)) {
    throw std::invalid_argument(fmt::format(
        "'{}': a GPU of {} bytes is too small; give a unit, as in 2x24GiB", text, gpus.capacity_bytes));
  }
  return gpus;
}

Tolerance parse_tolerance(const std::string& text) {
  if (text.find('%') == std::string::npos) return {0, parse_size(text)};
  return {std::stod(match(text, R"( *(\d+\.?\d*|\.\d+) *% *)", "a percentage such as 5%")[1]) / 100, 0};
}

bool may_mean_a_percentage(const std::string& text) {
  return text.find_first_not_of(" .0123456789") == std::string::npos &&
         text.find_first_of("123456789") != std::string::npos && parse_size(text) <= 100;
}

}  // namespace gpumemtrace::analyzer
