// The real history: every block and segment of a full trace, at its address.
#include <deque>

#include "analyzer/exports/snapshot/history.h"

namespace gpumemtrace::analyzer::exports {
namespace {

class EventPlayer {
 public:
  explicit EventPlayer(Allocator& allocator) : allocator_(allocator) {}

  void change_block(const Extent& event) {
    if (event.bytes < 0) {
      if (const auto placed = blocks_.extract({event.site, event.address}))
        allocator_.release(placed.mapped());
      return;
    }
    Extent block = event;
    block.is_made_up = is_page(*event.site) || event.site->backing == trace::Backing::kArray;
    place_pages_under(block);
    blocks_[{event.site, event.address}] = allocator_.allocate(block);
  }

  void change_segment(const Extent& event) {
    if (!is_page(*event.site))
      return event.bytes > 0 ? allocator_.add_segment(event) : allocator_.remove_segment(event.address);
    if (event.bytes > 0) return unplaced_.push_back(event);
    if (const auto placed = pages_.extract(event.address)) return allocator_.remove_segment(placed.mapped());
    std::erase_if(unplaced_, [&](const Extent& page) { return page.address == event.address; });
  }

 private:
  // A trace has a page's handle, and not its address. But PyTorch maps pages only for the block that it is
  // about to hand out, in order, and only where that block has none.
  void place_pages_under(const Extent& block) {
    while (!unplaced_.empty() && !allocator_.fits(block)) {
      Extent page = unplaced_.front();
      unplaced_.pop_front();
      page.address = pages_[page.address] = allocator_.covered_until(block);
      allocator_.add_page(page);
    }
  }

  Allocator& allocator_;
  std::map<std::pair<const trace::Site*, uint64_t>, uint64_t> blocks_;  // where the allocator has them
  std::map<uint64_t, uint64_t> pages_;                                  // by their handles
  std::deque<Extent> unplaced_;
};

// Under backend:cudaMallocAsync the driver's block is the tensor itself.
bool is_cache_segment(const trace::Site& site) {
  return site.in_cache && site.layer == trace::Layer::kDriver && site.backing != trace::Backing::kPool;
}

}  // namespace

void play_events(const Playback& playback, trace::Lists& lists, Allocator& allocator) {
  const trace::Trace& trace = *playback.process.trace;
  const trace::LayerTotals* totals = totals_of(trace, playback.device, playback.layer);
  const int64_t end_ns = playback.end_ns();
  EventPlayer player(allocator);
  int64_t live_bytes = 0;
  lists.each_event([&](const trace::ListedEvent& event) {
    const trace::Site& site = trace.site(event.site);
    const bool is_block = site.layer == playback.layer;
    if (site.device != playback.device || event.bytes == 0 || !(is_block || is_cache_segment(site)))
      return true;
    if (playback.moment == Moment::kFailure && event.time_ns > end_ns) return false;
    playback.advance(event.time_ns);
    const Extent extent{static_cast<uint64_t>(event.address), event.bytes, &site};
    is_block ? player.change_block(extent) : player.change_segment(extent);
    if (is_block) live_bytes += event.bytes;
    return playback.moment != Moment::kPeak || !totals || live_bytes < totals->peak_bytes;
  });
}

}  // namespace gpumemtrace::analyzer::exports
