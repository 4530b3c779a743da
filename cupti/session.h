// Our use of CUPTI, which has room for one client in a process. We are its guest: we hold no subscription,
// and we leave for good as soon as anyone else comes.
//
// A flush can block, so a thread of its own makes them all. Nobody waits for that thread without a limit.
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

struct Options {
  bool full = false, work = false;  // work is kernels and copies
};

// Before `start` or instead of it, so that the trace can tell what is missing.
void set_options(Options options);

// Begins collecting records, unless someone came first. `elapsed_ns` gives the trace's time. If it returns
// true, a thread must run `flush_until_left`.
bool start(const Library& library, const std::function<int64_t()>& elapsed_ns);
void flush_until_left();

// Collects what is outstanding and leaves CUPTI, or never starts. The first reason is the one that is kept.
// CUPTI stays attached to the driver, which locks out cuptiSubscribe_v2 and a second copy of the library. To
// detach it too, give `call_driver`, which makes any harmless call.
void stop(const std::string& reason, void (*call_driver)() = nullptr);

// As the process exits: collects what is outstanding, and calls CUPTI no more.
void finish();

// Adds the records that arrived since the last call, and the state. It never waits for CUPTI.
void take_changes(trace::Rows& out);

}  // namespace gpumemtrace::cupti
