#include "preload/aggregate/memory.h"

#include <algorithm>
#include <ranges>

namespace gpumemtrace::aggregate {

using trace::Action;
using trace::Backing;
using trace::Event;
using trace::Space;

Block* Memory::make_room(const Event& event) {
  if (event.space == Space::kMeasured)
    return &measured_.emplace_back(Measured{event.address, event.device, {}}).block;
  Block& block = blocks(event.space).claim(event.address);
  return block.is_live() ? take_over(block, event) : &block;
}

Block* Memory::take_over(Block& block, const Event& event) {
  if (event.backing == Backing::kImported &&
      (block.backing == Backing::kImported || event.space == Space::kHandle)) {
    ++block.references;
    return nullptr;
  }
  // The address is in use again, so its block is gone, though the free is late or was never seen.
  on_change_(event.address, block, -block.bytes, true, event.time_ns);
  return &block;
}

void Memory::apply(const Event& event) {
  if (event.action == Action::kMap) return map(event);
  if (event.action == Action::kUnmap) return unmap(event);
  if (event.action == Action::kResize) return shrink(event);
  if (event.action == Action::kContextEnd) return end_context(event);
  if (event.action == Action::kRetain) {
    if (Block* block = blocks(Space::kHandle).find(event.address)) ++block->references;
  } else if (event.space == Space::kMeasured) {
    end_measured(event.time_ns, [&](const Measured& part) { return part.handle == event.address; });
  } else if (event.space == Space::kDevice) {
    free_device_memory(event);
  } else {
    drop_reference(event.space, event.address, event.time_ns);
  }
}

// A driver's free is queued after its call, with the time before it. Another thread may have been given the
// address in between, and then the block is younger than the free.
void Memory::drop_reference(Space space, uint64_t address, int64_t time_ns) {
  Block* block = blocks(space).find(address);
  if (!block || block->born_ns > time_ns || --block->references > 0) return;
  on_change_(address, *block, -block->bytes, true, time_ns);
  blocks(space).remove(*block);
}

// Under backend:cudaMallocAsync a tensor is the driver's own block, and PyTorch reports no free of it.
void Memory::free_device_memory(const Event& event) {
  const Block* tensor = blocks(Space::kTensor).find(event.address);
  if (tensor && tensor->backing == Backing::kPool)
    drop_reference(Space::kTensor, event.address, event.time_ns);
  drop_reference(Space::kDevice, event.address, event.time_ns);
}

void Memory::map(const Event& event) {
  if (Block* block = blocks(Space::kHandle).find(event.detail)) {
    ++block->references;
    // Nothing tells the size of an imported handle before this.
    if (event.bytes > block->bytes) {
      on_change_(event.detail, *block, event.bytes - block->bytes, false, event.time_ns);
      block->bytes = event.bytes;
    }
  }
  const auto [entry, is_new] = mappings_.try_emplace(event.address);
  if (!is_new) drop_reference(Space::kHandle, entry->second.handle, event.time_ns);
  entry->second = {event.detail, event.bytes, event.time_ns};
}

void Memory::unmap(const Event& event) {
  const auto end = mappings_.lower_bound(event.address + event.bytes);
  for (auto entry = mappings_.lower_bound(event.address); entry != end;) {
    if (entry->second.born_ns > event.time_ns) {
      ++entry;
      continue;
    }
    drop_reference(Space::kHandle, entry->second.handle, event.time_ns);
    entry = mappings_.erase(entry);
  }
}

// Only the amount is known. It is taken from what the same handle added, then the same context, then any.
void Memory::shrink(const Event& event) {
  int64_t left = -event.bytes;
  for (const int least_likeness : {2, 1, 0}) {
    for (Measured& part : std::views::reverse(measured_)) {
      if (part.device != event.device || part.block.backing != event.backing) continue;
      const int likeness =
          event.address && part.handle == event.address ? 2 : part.block.owner == event.detail;
      const int64_t bytes = likeness < least_likeness ? 0 : std::min(left, part.block.bytes);
      if (bytes) on_change_(part.handle, part.block, -bytes, bytes == part.block.bytes, event.time_ns);
      part.block.bytes -= bytes;
      left -= bytes;
    }
  }
  std::erase_if(measured_, [](const Measured& part) { return part.block.bytes == 0; });
}

template <class Rule>
void Memory::end_measured(int64_t time_ns, Rule ends) {
  std::erase_if(measured_, [&](const Measured& part) {
    if (!ends(part) || part.block.born_ns > time_ns) return false;
    on_change_(part.handle, part.block, -part.block.bytes, true, time_ns);
    return true;
  });
}

// Handles of cuMemCreate and the blocks of pools belong to no context, and outlive it.
void Memory::end_context(const Event& event) {
  for (const Space space : {Space::kDevice, Space::kHost, Space::kArray}) {
    for (auto& [address, block] : blocks(space).all()) {
      if (block.owner != event.detail || block.backing == Backing::kPool || block.born_ns > event.time_ns)
        continue;
      on_change_(address, block, -block.bytes, true, event.time_ns);
      blocks(space).remove(block);
    }
  }
  end_measured(event.time_ns, [&](const Measured& part) { return part.block.owner == event.detail; });
}

std::vector<Extent> Memory::extents() const {
  std::vector<Extent> all;
  for (const auto& [address, block] : blocks(Space::kDevice).all())
    all.push_back({address, block.bytes, block.site});
  for (const auto& [address, mapping] : mappings_) {
    if (const Block* handle = blocks(Space::kHandle).find(mapping.handle))
      all.push_back({address, mapping.bytes, handle->site, true});
  }
  std::ranges::sort(all, {}, &Extent::address);
  return all;
}

}  // namespace gpumemtrace::aggregate
