// What a GPU's tensors are for now, and how much more fits. Unlike the layers, these need the trace's sites.
#pragma once
#include <map>

#include "analyzer/model/site_kinds.h"

namespace gpumemtrace::analyzer::live {

struct DeviceUse {
  std::optional<SiteKinds::Bytes> kinds;  // none without an inventory
  std::optional<int64_t> room_bytes;
};

std::map<int, DeviceUse> use_by_device(const trace::Trace& trace);

}  // namespace gpumemtrace::analyzer::live
