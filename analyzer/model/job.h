// The traces that a command was given, one for each process.
#pragma once
#include <vector>

#include "analyzer/model/peers.h"
#include "analyzer/model/runs.h"

namespace gpumemtrace::analyzer {

struct Unreadable {
  std::filesystem::path path;
  std::string message;  // with the path and the cause
};

struct Job : std::vector<trace::Trace> {
  std::vector<Unreadable> unreadable{};
  std::vector<Run> runs{};      // among several traces, the oldest first; the job is the last
  bool is_meant_whole = false;  // one file shows one rank, and then no other is missing
};

}  // namespace gpumemtrace::analyzer
