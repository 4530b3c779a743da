// The little that a verdict on one process needs to know of the others.
#pragma once
#include "trace/reader.h"

namespace gpumemtrace::analyzer {

struct Peer {
  // An outline of the trace is enough.
  explicit Peer(const trace::Trace& trace);

  std::filesystem::path path;
  trace::Process process;
  std::optional<trace::Device> home;
};

using Peers = std::vector<Peer>;

// The device where most of its work is done.
std::optional<int> home_of(const trace::Trace& trace);

// Another rank on this host whose home is that device of the trace's; null if there is none.
const Peer* rank_at_home_on(const Peers& peers, const trace::Trace& trace, int device);

}  // namespace gpumemtrace::analyzer
