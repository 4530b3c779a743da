// What a native return address stands for.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gpumemtrace::analyzer::symbols {

// `file` and `line` are known together.
struct Name {
  std::optional<std::string> function{}, file{};
  std::optional<int64_t> line{};
  std::optional<std::string> source{};
  int column = 0;  // from 1; 0 if it is not known
};

// One for each function that was inlined there, innermost first, and then the function that holds them.
using Names = std::vector<Name>;

// By the address of a call's last byte in its module.
using NamesByAddress = std::map<uint64_t, Names>;

}  // namespace gpumemtrace::analyzer::symbols
