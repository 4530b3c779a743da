// Our use of CUPTI, which has room for one client in a process. We are its guest: we never subscribe, and we
// leave for good as soon as anyone else comes.
#pragma once
#include <functional>
#include <string>

#include "trace/rows.h"

namespace gpumemtrace::cupti {

// Gives a function of the job's libcupti, past our own hooks.
using FindFunction = std::function<void*(const char* name)>;

// Begins collecting memory records, unless someone came first. `elapsed_ns` is the trace's time now.
void start(const FindFunction& find, bool full, int64_t elapsed_ns);

// Collects what is outstanding and leaves CUPTI, or never starts. The first reason is the one that is kept.
void stop(const std::string& reason);

// As the process exits: collects what is outstanding, and calls CUPTI no more.
void finish();

// Adds the records that arrived since the last call, and the state. With `flush`, asks CUPTI for them first.
void take_changes(bool flush, trace::Rows& out);

}  // namespace gpumemtrace::cupti
