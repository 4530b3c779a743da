// Reads /proc/self/maps.
#pragma once
#include <algorithm>
#include <cstdint>
#include <istream>
#include <string>

namespace gpumemtrace::stacks {

// The kernel's path is absolute wherever the job has moved since, and ends in " (deleted)" once the file is
// replaced.
inline std::string mapped_path(std::istream& maps, uintptr_t address) {
  for (std::string line; std::getline(maps, line);) {
    char* dash = nullptr;
    const uintptr_t begin = strtoull(line.c_str(), &dash, 16);
    if (*dash == '-' && address - begin < strtoull(dash + 1, nullptr, 16) - begin)
      return line.substr(std::min(line.find('/'), line.size()));
  }
  return {};
}

}  // namespace gpumemtrace::stacks
