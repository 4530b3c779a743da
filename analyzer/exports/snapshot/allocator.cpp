#include "analyzer/exports/snapshot/allocator.h"

#include <ranges>

namespace gpumemtrace::analyzer::exports {
namespace {

// The size of the segments and pages in PyTorch's pool for small blocks.
constexpr int64_t kSmallSegmentBytes = 2 << 20;

// The first of a map's extents that shares a byte with `extent`, or null.
template <class Extents>
const typename Extents::mapped_type* first_overlap(const Extents& extents, const Extent& extent) {
  auto at = extents.lower_bound(extent.address);
  if (at != extents.begin() && std::prev(at)->second.end() > extent.address) --at;
  return at != extents.end() && at->first < extent.end() ? &at->second : nullptr;
}

}  // namespace

// What is in the way is gone, though the trace lacks its free.
uint64_t Allocator::add_region(Extent extent, Role role) {
  if (extent.is_made_up) {
    extent.address = next_made_up_;
    next_made_up_ += (extent.bytes + 511) / 512 * 512;
  }
  while (const Region* old = first_overlap(regions_, extent)) remove_segment(old->address);
  regions_.insert_or_assign(extent.address, Region{extent, role});
  on_entry_(role == Role::kPage ? "segment_map" : "segment_alloc", extent);
  return extent.address;
}

void Allocator::add_segment(const Extent& segment) { add_region(segment, Role::kSegment); }
void Allocator::add_page(const Extent& page) { add_region(page, Role::kPage); }

void Allocator::remove_segment(uint64_t address) {
  const auto removed = regions_.extract(address);
  if (!removed) return;
  const Region& region = removed.mapped();
  while (const Extent* block = first_overlap(blocks_, region)) release(block->address);
  on_entry_(region.role == Role::kPage ? "segment_unmap" : "segment_free", region);
}

uint64_t Allocator::covered_until(const Extent& block) const {
  const Region* region = first_overlap(regions_, {block.address, 1, nullptr});
  if (!region) return block.address;
  while (region->role == Role::kPage && region->end() < block.end()) {
    const auto next = regions_.find(region->end());
    if (next == regions_.end() || next->second.role != Role::kPage) break;
    region = &next->second;
  }
  return region->end();
}

uint64_t Allocator::allocate(Extent block) {
  if (!block.is_made_up) {
    while (const Extent* old = first_overlap(blocks_, block)) release(old->address);
    if (!fits(block) && first_overlap(regions_, block)) block.is_made_up = true;
  }
  if (block.is_made_up || !fits(block)) block.address = add_region(block, Role::kOneBlock);
  blocks_.insert_or_assign(block.address, block);
  on_entry_("alloc", block);
  return block.address;
}

void Allocator::release(uint64_t address) {
  const auto released = blocks_.extract(address);
  if (!released) return;
  on_entry_("free_requested", released.mapped());
  on_entry_("free_completed", released.mapped());
  const auto own = regions_.find(address);
  if (own != regions_.end() && own->second.role == Role::kOneBlock) remove_segment(address);
}

std::vector<SegmentState> Allocator::segments() const {
  std::vector<SegmentState> all;
  for (const Region& region : std::views::values(regions_)) {
    const bool is_page = region.role == Role::kPage;
    if (is_page && !all.empty() && all.back().is_expandable && all.back().extent.end() == region.address) {
      all.back().extent.bytes += region.bytes;
    } else {
      all.push_back({static_cast<const Extent&>(region), is_page, region.bytes <= kSmallSegmentBytes});
    }
    for (auto at = blocks_.lower_bound(region.address); at != blocks_.end() && at->first < region.end(); ++at)
      all.back().blocks.push_back(at->second);
  }
  return all;
}

}  // namespace gpumemtrace::analyzer::exports
