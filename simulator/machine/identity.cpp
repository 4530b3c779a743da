#include "simulator/machine/identity.h"

#include <algorithm>
#include <charconv>

#include "simulator/machine/settings.h"

namespace simulator {

std::array<uint8_t, 16> uuid_of(int device) {
  std::array<uint8_t, 16> uuid{};
  uuid.fill(static_cast<uint8_t>(pci_bus_of(device)));
  return uuid;
}

std::string uuid_text_of(int device) {
  constexpr char kDigits[] = "0123456789abcdef";
  const auto uuid = uuid_of(device);
  std::string text = "GPU";
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += kDigits[uuid[i] / 16];
    text += kDigits[uuid[i] % 16];
  }
  return text;
}

std::optional<int> device_with_uuid(std::string_view prefix) {
  std::optional<int> found;
  for (int device = 0; device < settings().devices; ++device) {
    if (!uuid_text_of(device).starts_with(prefix)) continue;
    if (found) return std::nullopt;
    found = device;
  }
  return found;
}

static std::optional<int> parse_device(std::string_view entry) {
  if (entry.starts_with("GPU-")) return device_with_uuid(entry);
  while (entry.starts_with(' ')) entry.remove_prefix(1);
  int device = -1;
  std::from_chars(entry.data(), entry.data() + entry.size(), device);
  return device >= 0 && device < settings().devices ? std::optional(device) : std::nullopt;
}

std::vector<int> devices_in(std::string_view list) {
  std::vector<int> devices;
  while (!list.empty()) {
    const std::string_view entry = list.substr(0, list.find(','));
    const std::optional<int> device = parse_device(entry);
    if (!device || std::ranges::count(devices, *device) > 0) break;
    devices.push_back(*device);
    list.remove_prefix(std::min(list.size(), entry.size() + 1));
  }
  return devices;
}

}  // namespace simulator
