// What nvidia-smi would show. One thread uses it.
#pragma once
#include <map>

#include "trace/rows.h"

struct nvmlDevice_st;

namespace gpumemtrace::monitor {

struct CardUse {
  std::optional<int64_t> used_bytes;
  std::vector<trace::Neighbour> processes;  // ours among them
};

class Nvml {
 public:
  // `device` is CUDA's ordinal. Loads the library at the first call.
  CardUse use_of(int device);

  // Why the last call failed, or empty.
  const std::string& problem() const { return problem_; }

 private:
  struct Functions;
  nvmlDevice_st* handle_of(int device);
  void load();
  bool succeeds(int status);

  const Functions* functions_ = nullptr;
  bool was_loaded_ = false;
  std::map<int, nvmlDevice_st*> handles_;
  std::string problem_;
};

}  // namespace gpumemtrace::monitor
