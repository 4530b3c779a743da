#include "simulator/runtime/fat_binary.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <set>
#include <vector>

namespace simulator {
namespace {

constexpr uint32_t kWrapperMagic = 0x466243b1, kContainerMagic = 0xba55ed50;
constexpr uint16_t kPtx = 1;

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
  uint16_t kind, version;
  uint32_t header_bytes;
  uint64_t code_bytes;
  uint32_t unread[3], architecture;
};

std::vector<Image> images_in(const void* registered) {
  const auto* wrapper = static_cast<const Wrapper*>(registered);
  if (!wrapper || wrapper->magic != kWrapperMagic) return {};
  Container container{};
  memcpy(&container, wrapper->container, sizeof container);
  if (container.magic != kContainerMagic) return {};
  std::vector<Image> found;
  Image image{};
  for (uint64_t at = 0; at + sizeof image <= container.image_bytes;
       at += image.header_bytes + image.code_bytes) {
    memcpy(&image, wrapper->container + container.header_bytes + at, sizeof image);
    if (image.header_bytes < sizeof image || image.code_bytes > container.image_bytes) break;
    found.push_back(image);
  }
  return found;
}

std::set<int> architectures_of(const std::vector<Image>& images) {
  std::set<int> found;
  for (const Image& image : images) found.insert(static_cast<int>(image.architecture));
  return found;
}

// Machine code runs within its major version, and the driver compiles PTX for any later card.
bool runs_on(const Image& image, uint32_t capability) {
  return image.architecture <= capability &&
         (image.kind == kPtx || image.architecture / 10 == capability / 10);
}

}  // namespace

int architecture_to_run(const void* wrapper, int capability) {
  const std::set<int> built = architectures_of(images_in(wrapper));
  if (built.empty()) return capability;
  const auto newer = built.upper_bound(capability);
  return newer == built.begin() ? *newer : *std::prev(newer);
}

std::string code_for_other_cards(const void* wrapper, int capability) {
  const std::vector<Image> images = images_in(wrapper);
  if (std::ranges::any_of(images, [&](const Image& image) { return runs_on(image, capability); })) return {};
  std::string names;
  for (const int built : architectures_of(images))
    names += (names.empty() ? "sm_" : ", sm_") + std::to_string(built);
  return names;
}

}  // namespace simulator
