#include "simulator/libraries/nccl_split.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

namespace simulator {
namespace {

constexpr int kPauseMicroseconds = 10'000, kPauses = 12'000;

struct Choice {
  int rank, color, key;
};

// One write to the file's end, which the kernel does not mix with another's.
bool announce(const std::string& path, const Choice& choice) {
  FILE* file = fopen(path.c_str(), "ae");
  if (!file) return false;
  fwrite(&choice, sizeof choice, 1, file);
  return fclose(file) == 0;
}

bool read_all(const std::string& path, std::vector<Choice>& choices) {
  FILE* file = fopen(path.c_str(), "re");
  if (!file) return false;
  const size_t count = fread(choices.data(), sizeof(Choice), choices.size(), file);
  fclose(file);
  return count == choices.size();
}

}  // namespace

std::optional<Place> place_after_split(size_t split, Place in_parent, int color, int key) {
  const char* ledger = getenv("GPUMEMTRACE_SIM_LEDGER");
  if (!ledger) return {};
  const std::string path = std::string(ledger) + ".split-" + std::to_string(split);
  if (!announce(path, {in_parent.rank, color, key}) || color < 0) return {};

  std::vector<Choice> choices(in_parent.size);
  for (int pauses = 0; !read_all(path, choices); ++pauses) {
    if (pauses == kPauses) return {};
    usleep(kPauseMicroseconds);
  }
  std::erase_if(choices, [&](const Choice& other) { return other.color != color; });
  const auto before = std::ranges::count_if(choices, [&](const Choice& other) {
    return std::pair(other.key, other.rank) < std::pair(key, in_parent.rank);
  });
  return Place{static_cast<int>(choices.size()), static_cast<int>(before)};
}

}  // namespace simulator
