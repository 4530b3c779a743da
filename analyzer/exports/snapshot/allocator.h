// One device's segments and blocks, played forward. PyTorch's viewer plays the entries backward from the last
// state, and throws unless every block lies in a segment at every step: this keeps that true for any input.
#pragma once
#include <functional>
#include <map>

#include "trace/rows.h"

namespace gpumemtrace::analyzer::exports {

struct Extent {
  uint64_t address;
  int64_t bytes;
  const trace::Site* site;  // null for the made-up segment that stands for the idle cache
  bool is_made_up = false;

  uint64_t end() const { return address + bytes; }
};

// A page of an expandable segment. Its events have a handle in the place of an address.
inline bool is_page(const trace::Site& site) { return site.api == "cuMemCreate"; }

struct SegmentState {
  Extent extent;
  bool is_expandable, is_small;
  std::vector<Extent> blocks{};  // those in use, in the order of their addresses
};

class Allocator {
 public:
  // `action` is a literal, as in PyTorch's TraceEntry.
  using OnEntry = std::function<void(const char* action, const Extent& extent)>;

  explicit Allocator(OnEntry on_entry) : on_entry_(std::move(on_entry)) {}

  // An extent that is made up is given its address here.
  void add_segment(const Extent& segment);
  void add_page(const Extent& page);
  void remove_segment(uint64_t address);  // or page

  // Returns its address. A block that lies in no segment gets one of its own, for as long as it lives.
  uint64_t allocate(Extent block);
  void release(uint64_t address);

  // How far the segment, or the run of pages, that a block begins in would carry it.
  uint64_t covered_until(const Extent& block) const;
  bool fits(const Extent& block) const { return covered_until(block) >= block.end(); }

  // Pages that touch are one segment.
  std::vector<SegmentState> segments() const;

 private:
  enum class Role : uint8_t { kSegment, kPage, kOneBlock };
  struct Region : Extent {
    Role role;
  };

  uint64_t add_region(Extent extent, Role role);

  OnEntry on_entry_;
  std::map<uint64_t, Region> regions_;
  std::map<uint64_t, Extent> blocks_;
  // Above all real addresses, and low enough for JavaScript's numbers.
  uint64_t next_made_up_ = uint64_t{1} << 48;
};

}  // namespace gpumemtrace::analyzer::exports
