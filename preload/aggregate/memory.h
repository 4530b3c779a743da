// The live blocks of every kind, and the driver's rules for when each of them ends.
#pragma once
#include <array>
#include <functional>
#include <map>
#include <vector>

#include "preload/aggregate/blocks.h"
#include "preload/aggregate/segments.h"
#include "preload/system/hot_path.h"
#include "trace/event.h"

namespace gpumemtrace::aggregate {

class Memory {
 public:
  // Told of each block that loses or gains `bytes`. With `ends`, the block is gone afterwards.
  using OnChange =
      std::function<void(uint64_t address, const Block& block, int64_t bytes, bool ends, int64_t time_ns)>;

  explicit Memory(OnChange on_change) : on_change_(std::move(on_change)) {}

  Blocks& blocks(trace::Space space) { return blocks_[static_cast<size_t>(space)]; }
  const Blocks& blocks(trace::Space space) const { return blocks_[static_cast<size_t>(space)]; }

  // The place for the event's new block, or null if the event only opens a live one again.
  Block* make_room(const trace::Event& event);

  // Any event that is no request, and not about a tensor.
  RARE void apply(const trace::Event& event);

  // The driver's memory on all devices that has addresses, in their order.
  std::vector<Extent> extents() const;

 private:
  struct Mapping {
    uint64_t handle;
    int64_t bytes, born_ns;
  };
  struct Measured {
    uint64_t handle;
    int device;
    Block block;
  };

  RARE Block* take_over(Block& block, const trace::Event& event);
  void drop_reference(trace::Space space, uint64_t address, int64_t time_ns);
  void free_device_memory(const trace::Event& event);
  void map(const trace::Event& event);
  void unmap(const trace::Event& event);
  void shrink(const trace::Event& event);
  void end_context(const trace::Event& event);
  template <class Rule>
  void end_measured(int64_t time_ns, Rule ends);

  OnChange on_change_;
  std::array<Blocks, static_cast<size_t>(trace::Space::kMeasured)> blocks_;
  std::map<uint64_t, Mapping> mappings_;
  std::vector<Measured> measured_;  // the oldest first
};

}  // namespace gpumemtrace::aggregate
