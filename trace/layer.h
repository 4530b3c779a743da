// The layers of memory. A byte is counted once in each layer that it belongs to.
#pragma once
#include <array>
#include <cstdint>
#include <string_view>

namespace gpumemtrace::trace {

enum class Layer : uint8_t { kTensor, kReserved, kDriver, kPinned };

// As stored in traces and printed in JSON.
constexpr std::array<std::string_view, 4> kLayerNames{"tensor", "reserved", "driver", "pinned"};

constexpr std::string_view name_of(Layer layer) { return kLayerNames[static_cast<size_t>(layer)]; }

// Pinned memory is the host's, so it is kept under this device number.
constexpr int kHost = -1;

}  // namespace gpumemtrace::trace
