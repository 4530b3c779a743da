#include "analyzer/model/peers.h"

#include <algorithm>
#include <map>

namespace gpumemtrace::analyzer {

static trace::Device device_numbered(const trace::Trace& trace, int number) {
  const auto found = std::ranges::find(trace.devices, number, &trace::Device::device);
  return found == trace.devices.end() ? trace::Device{number} : *found;
}

Peer::Peer(const trace::Trace& trace) : path(trace.path), process(trace.process) {
  if (const auto number = home_of(trace)) home = device_numbered(trace, *number);
}

std::optional<int> home_of(const trace::Trace& trace) {
  if (const std::set<int> in_use = trace.devices_in_use(); in_use.size() == 1) return *in_use.begin();
  struct Work {
    double in_forward = 0, tensors = 0, from_driver = 0;
    auto operator<=>(const Work&) const = default;
  };
  std::map<int, Work> work;
  for (const trace::Site& site : trace.sites) {
    const auto allocations = static_cast<double>(site.allocations);
    if (site.layer == trace::Layer::kDriver) work[site.device].from_driver += allocations;
    if (site.layer != trace::Layer::kTensor) continue;
    if (site.stage == trace::Stage::kForward) work[site.device].in_forward += allocations;
    work[site.device].tensors += allocations;
  }
  if (work.empty()) return std::nullopt;
  return std::ranges::max_element(work, {}, [](const auto& entry) { return entry.second; })->first;
}

const Peer* rank_at_home_on(const Peers& peers, const trace::Trace& trace, int device) {
  const trace::Process& own = trace.process;
  const trace::Device card = device_numbered(trace, device);
  const auto found = std::ranges::find_if(peers, [&](const Peer& peer) {
    if (!peer.home || !own.rank || !peer.process.rank || own.rank == peer.process.rank ||
        own.host != peer.process.host)
      return false;
    // Under Slurm's --gpus-per-task, each rank calls another card GPU 0.
    return card.uuid && peer.home->uuid ? card.uuid == peer.home->uuid : device == peer.home->device;
  });
  return found == peers.end() ? nullptr : &*found;
}

}  // namespace gpumemtrace::analyzer
