// Our use of CUPTI, which has room for one client in a process. We are its guest: we never subscribe, and we
// leave for good as soon as anyone else comes.
#pragma once
#include <functional>
#include <string>

#include "trace/rows.h"

namespace gpumemtrace::cupti {

struct Library {
  std::string path;
  bool is_jobs_own = true;
  std::function<void*(const char* name)> find;  // past our own hooks
};

struct Wishes {
  bool full = false, work = false;  // work is kernels and copies
};

// Before `start` or instead of it, so that the trace can tell what is missing.
void wish_for(Wishes wishes);

// Begins collecting records, unless someone came first. `elapsed_ns` gives the trace's time.
void start(const Library& library, const std::function<int64_t()>& elapsed_ns);

// Collects what is outstanding and leaves CUPTI, or never starts. The first reason is the one that is kept.
void stop(const std::string& reason);

// As the process exits: collects what is outstanding, and calls CUPTI no more.
void finish();

// Adds the records that arrived since the last call, and the state. With `flush`, asks CUPTI for them first.
void take_changes(bool flush, trace::Rows& out);

}  // namespace gpumemtrace::cupti
