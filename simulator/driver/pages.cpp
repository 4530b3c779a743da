#include "simulator/driver/pages.h"

#include <map>
#include <set>
#include <utility>

#include "simulator/common/immortal.h"
#include "simulator/common/sizes.h"
#include "simulator/driver/visible_devices.h"
#include "simulator/machine/ledger.h"

namespace simulator {
namespace {

using Page = std::pair<CUdevice, size_t>;

// Only the first and last page of an allocation can be shared, so only their users are counted.
std::map<Page, int>& users() { return immortal<std::map<Page, int>>(); }

std::set<Page> end_pages(CUdevice device, CUdeviceptr base, size_t size) {
  return {{device, base / kDevicePage}, {device, (base + size - 1) / kDevicePage}};
}

// The bytes of the range's pages that no counted allocation touches.
size_t unshared_bytes(CUdevice device, CUdeviceptr base, size_t size) {
  size_t pages = (base + size - 1) / kDevicePage - base / kDevicePage + 1;
  for (const Page& page : end_pages(device, base, size)) pages -= users().count(page);
  return pages * kDevicePage;
}

}  // namespace

bool charge_pages(CUdevice device, CUdeviceptr base, size_t size) {
  if (!charge(physical_device(device), unshared_bytes(device, base, size))) return false;
  for (const Page& page : end_pages(device, base, size)) ++users()[page];
  return true;
}

void refund_pages(CUdevice device, CUdeviceptr base, size_t size) {
  for (const Page& page : end_pages(device, base, size)) {
    if (--users()[page] == 0) users().erase(page);
  }
  refund(physical_device(device), unshared_bytes(device, base, size));
}

}  // namespace simulator
