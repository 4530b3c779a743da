#include "simulator/runtime/fat_binary.h"

#include <cstdint>
#include <cstring>
#include <iterator>
#include <set>

namespace simulator {
namespace {

constexpr uint32_t kWrapperMagic = 0x466243b1, kContainerMagic = 0xba55ed50;

struct Wrapper {
  uint32_t magic, version;
  const char* container;
};

struct Container {
  uint32_t magic;
  uint16_t version, header_bytes;
  uint64_t image_bytes;
};

struct Image {
  uint32_t kind, header_bytes;
  uint64_t code_bytes;
  uint32_t unread[3], architecture;
};

std::set<int> architectures_in(const Wrapper* wrapper) {
  if (!wrapper || wrapper->magic != kWrapperMagic) return {};
  Container container{};
  memcpy(&container, wrapper->container, sizeof container);
  if (container.magic != kContainerMagic) return {};
  std::set<int> found;
  Image image{};
  for (uint64_t at = 0; at + sizeof image <= container.image_bytes;
       at += image.header_bytes + image.code_bytes) {
    memcpy(&image, wrapper->container + container.header_bytes + at, sizeof image);
    if (image.header_bytes < sizeof image || image.code_bytes > container.image_bytes) break;
    found.insert(static_cast<int>(image.architecture));
  }
  return found;
}

}  // namespace

int architecture_to_run(const void* wrapper, int capability) {
  const std::set<int> built = architectures_in(static_cast<const Wrapper*>(wrapper));
  if (built.empty()) return capability;
  const auto newer = built.upper_bound(capability);
  return newer == built.begin() ? *newer : *std::prev(newer);
}

}  // namespace simulator
