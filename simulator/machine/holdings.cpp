#include "simulator/machine/holdings.h"

#include <atomic>
#include <iterator>
#include <string_view>

#include "simulator/machine/settings.h"

namespace simulator {
namespace {

constexpr std::string_view kLayerNames[] = {"", "driver", "pinned", "imported"};  // by Layer

std::atomic<size_t>& held(Layer layer, int device) {
  static std::atomic<size_t> bytes[std::size(kLayerNames)][kMaxDevices];
  return bytes[static_cast<int>(layer)][layer == Layer::kPinned ? 0 : device];
}

}  // namespace

void add_holding(Layer layer, int device, size_t bytes) { held(layer, device) += bytes; }
void remove_holding(Layer layer, int device, size_t bytes) { held(layer, device) -= bytes; }

}  // namespace simulator

size_t gpumemtrace_simulator_held_bytes(const char* layer, int device) {
  using namespace simulator;
  for (const Layer candidate : {Layer::kDriver, Layer::kPinned, Layer::kImported}) {
    const bool exists = candidate == Layer::kPinned || (device >= 0 && device < kMaxDevices);
    if (exists && kLayerNames[static_cast<int>(candidate)] == layer) return held(candidate, device);
  }
  return 0;
}
