// Tells the files of installed Python packages by their paths.
#pragma once
#include <optional>
#include <string_view>

namespace gpumemtrace::trace {

// The path from the package on: "torch/optim/adam.py".
constexpr std::optional<std::string_view> installed_path(std::string_view file) {
  // Every frame of every site is asked about, and only a search forwards is quick.
  constexpr std::string_view kEnding = "-packages/";
  std::optional<std::string_view> path;
  for (size_t at = file.find(kEnding); at != std::string_view::npos; at = file.find(kEnding, at + 1)) {
    const std::string_view before = file.substr(0, at);
    if (before.ends_with("/site") || before.ends_with("/dist")) path = file.substr(at + kEnding.size());
  }
  return path;
}

// A package may be a single file.
constexpr std::string_view package_of(std::string_view installed) {
  return installed.substr(0, installed.find_first_of("/."));
}

}  // namespace gpumemtrace::trace
