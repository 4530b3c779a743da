// What the devices are called. The driver and NVML must agree, because tools join them on these names.
// Devices are numbered physically here, without regard to CUDA_VISIBLE_DEVICES.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace simulator {

constexpr int kDriverVersion = 13000;
constexpr char kDriverRelease[] = "580.00.00";

constexpr int pci_bus_of(int device) { return 0x10 + device; }

std::array<uint8_t, 16> uuid_of(int device);
std::string uuid_text_of(int device);

// Finds the one device whose "GPU-..." text begins with this prefix.
std::optional<int> device_with_uuid(std::string_view prefix);

// Those that a value of CUDA_VISIBLE_DEVICES names, up to its first bad or repeated entry.
std::vector<int> devices_in(std::string_view list);

}  // namespace simulator
