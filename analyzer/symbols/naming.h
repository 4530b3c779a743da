// Gives the native frames of a job their functions and lines.
#pragma once
#include <mutex>
#include <span>

#include "analyzer/symbols/look_up.h"
#include "analyzer/symbols/stored_names.h"
#include "trace/reader.h"

namespace gpumemtrace::analyzer::symbols {

struct Module {
  NamesByAddress addresses;
  ModuleState state = ModuleState::kSame;
};
using ModuleKey = std::pair<std::string, std::string>;  // the path and the build id
using Modules = std::map<ModuleKey, Module>;

// The ranks of a job share their modules, so it remembers what it has looked up. Threads may share one.
class Namer {
 public:
  // Each inlined function becomes a node of its stack, and all calls on one line share one frame. A trace
  // gets a notice where the user's own binary cannot be named. Returns each trace's names, for storing.
  std::vector<NamesByFrame> name(std::span<trace::Trace> job);

 private:
  std::mutex mutex_;
  Modules modules_;
};

inline std::vector<NamesByFrame> name_native_frames(std::span<trace::Trace> job) { return Namer().name(job); }

}  // namespace gpumemtrace::analyzer::symbols
