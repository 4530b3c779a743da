#include "simulator/machine/identity.h"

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

}  // namespace simulator
