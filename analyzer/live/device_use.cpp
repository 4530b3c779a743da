#include "analyzer/live/device_use.h"

#include "analyzer/model/room.h"

namespace gpumemtrace::analyzer::live {

std::map<int, DeviceUse> use_by_device(const trace::Trace& trace) {
  using trace::Layer;
  const SiteKinds kinds(trace);
  std::map<int, DeviceUse> uses;
  for (const trace::Device& device : trace.devices) {
    DeviceUse& use = uses[device.device];
    if (breakdown_of(trace, trace::kNoFailure, device.device, 0).is_known())
      use.kinds = kinds.split(shares_at_end(trace, device.device, Layer::kTensor));
    const Layer layer = totals_of(trace, device.device, Layer::kTensor) ? Layer::kTensor : Layer::kDriver;
    if (const auto room = room_on(trace, device.device, layer)) use.room_bytes = room->free_bytes;
  }
  return uses;
}

}  // namespace gpumemtrace::analyzer::live
