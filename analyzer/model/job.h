// The traces that a command was given, one for each process.
#pragma once
#include <functional>
#include <set>
#include <vector>

#include "trace/reader.h"

namespace gpumemtrace::analyzer {

struct Unreadable {
  std::filesystem::path path;
  std::string message;  // with the path and the cause
};

struct Job : std::vector<trace::Trace> {
  std::vector<Unreadable> unreadable{};
  bool is_meant_whole = false;  // one file is a look at one rank, and then no other is missing
};

using OnProgress = std::function<void(size_t done, size_t all)>;
using Paths = std::vector<std::filesystem::path>;

// Throws if the folder cannot be listed.
std::set<std::filesystem::path> traces_in(const std::filesystem::path& folder);

// Hands `take` each trace that can be read, from several threads, and notes the others in `job`. A folder
// stands for the *.db files in it. Throws if a path does not exist, or if nothing can be read.
void read_each(const Paths& paths, trace::Depth depth, Job& job,
               const std::function<void(trace::Trace)>& take, const OnProgress& on_progress);

// By rank, and then by time.
bool comes_before(const trace::Process& one, const trace::Process& other);

// The traces come in that order, with native frames named.
Job load_job(const Paths& paths, trace::Depth depth = trace::Depth::kTotals,
             const OnProgress& on_progress = {});

// The same, and it writes the names into each finished trace. Where it cannot, it calls `complain`.
Job load_job_and_store_names(const Paths& paths, void (*complain)(std::string_view));

}  // namespace gpumemtrace::analyzer
