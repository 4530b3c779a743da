// A counter for each layer and, from a full trace, a slice for each allocation.
#include <queue>

#include "analyzer/exports/names.h"
#include "analyzer/exports/perfetto/process_tracks.h"
#include "analyzer/output/wording/lines.h"

namespace gpumemtrace::analyzer::exports {
namespace {

using LayerKey = std::pair<int, trace::Layer>;

std::string layer_name(LayerKey key) {
  return fmt::format("{} {}", device_name(key.first), name_of(key.second));
}

// The others are read from outside, and are no sum of events.
bool is_made_of_events(trace::Layer layer) {
  return layer != trace::Layer::kReserved && layer != trace::Layer::kProcess &&
         layer != trace::Layer::kResident;
}

// Where a window's greatest value came is not stored, so it is drawn over all of the window.
void count_windows(const ProcessTracks& out, LayerKey key, Track counter) {
  int64_t drawn_ns = -1;
  const auto count = [&](int64_t time_ns, int64_t bytes) {
    out.tracks.count(counter, drawn_ns = std::max(time_ns, drawn_ns + 1), bytes);
  };
  for (const trace::TimelineWindow& window : out.trace.timeline) {
    if (LayerKey(window.device, window.layer) != key) continue;
    count(window.start_ns, window.greatest_bytes);
    if (window.last_bytes != window.greatest_bytes) count(window.end_ns, window.last_bytes);
  }
}

// It keeps only the blocks that are live.
class Allocations {
 public:
  explicit Allocations(const ProcessTracks& out) : out_(out) {}

  void apply(const trace::ListedEvent& event, const trace::Site& site) {
    const auto [entry, is_new] = live_.try_emplace({event.site, event.address});
    Live& block = entry->second;
    if (is_new && event.bytes >= 0) return begin(event, site, block);
    block.bytes += event.bytes;
    if (!is_new && block.bytes > 0) return;
    if (!is_new) {
      out_.tracks.end(block.lane, event.time_ns);
      layers_.at({site.device, site.layer}).free_lanes.push(block.lane);
    }
    live_.erase(entry);
  }

  void finish(int64_t time_ns) {
    for (const auto& [key, block] : live_)
      out_.tracks.end(block.lane, time_ns, out_.tracks.argument("freed", "never"));
  }

 private:
  struct Live {
    Track lane = 0;
    int64_t bytes = 0;
  };
  struct LayerLanes {
    Track group = 0;
    std::priority_queue<Track, std::vector<Track>, std::greater<>> free_lanes;
  };

  void begin(const trace::ListedEvent& event, const trace::Site& site, Live& block) {
    block = {free_lane({site.device, site.layer}), event.bytes};
    Message parts = parts_of(site);
    parts.merge(out_.tracks.argument("bytes", event.bytes)).merge(out_.tracks.address(event.address));
    out_.tracks.begin(block.lane, event.time_ns, parts);
  }

  // The lanes are as many as the blocks that are ever live at once, so they get a group that starts closed.
  Track free_lane(LayerKey key) {
    LayerLanes& layer = layers_[key];
    if (!layer.group) {
      layer.group = out_.tracks.add(out_.group, layer_name(key) + " allocations",
                                    rank_of(kAllocations, key.first, static_cast<int>(key.second)));
    }
    if (layer.free_lanes.empty()) return out_.tracks.add(layer.group, layer_name(key) + " blocks");
    const Track lane = layer.free_lanes.top();
    layer.free_lanes.pop();
    return lane;
  }

  const Message& parts_of(const trace::Site& site) {
    const auto [entry, is_new] = sites_.try_emplace(site.id);
    if (!is_new) return entry->second;
    const Origin origin = origin_of(out_.trace, site);
    const trace::Frame* frame = origin.location ? origin.location : origin.inside;
    entry->second = out_.tracks.title(name_of(site.layer), frame_text(frame));
    if (site.api) entry->second.merge(out_.tracks.argument("api", *site.api));
    if (is_explained_by_tensors(out_.trace, site))
      entry->second.merge(out_.tracks.argument("for", "PyTorch's tensors and cache"));
    return entry->second.merge(out_.origin_arguments(origin, site.phase));
  }

  const ProcessTracks& out_;
  std::map<std::pair<int64_t, int64_t>, Live> live_;  // by site and address
  std::map<LayerKey, LayerLanes> layers_;
  std::map<int64_t, Message> sites_;
};

}  // namespace

void add_memory(const ProcessTracks& out) {
  struct Counter {
    Track track;
    int64_t bytes = 0;
  };
  std::map<LayerKey, Counter> exact;
  std::vector<Counter> last_values;
  for (const trace::LayerTotals& totals : out.trace.layers) {
    if (totals.peak_bytes == 0) continue;
    const LayerKey key(totals.device, totals.layer);
    const Track counter = out.tracks.add_counter(out.group, layer_name(key),
                                                 rank_of(kCounters, key.first, static_cast<int>(key.second)),
                                                 device_name(key.first));
    last_values.push_back({counter, totals.live_bytes});
    if (out.lists.has_every_event() && is_made_of_events(totals.layer)) {
      exact.emplace(key, Counter{counter});
    } else {
      count_windows(out, key, counter);
    }
  }

  int64_t end_ns = out.trace.process.duration_ns;
  if (out.lists.is_full()) {
    Allocations allocations(out);
    out.lists.each_event([&](const trace::ListedEvent& event) {
      const trace::Site& site = out.trace.site(event.site);
      if (!is_made_of_events(site.layer)) return true;
      allocations.apply(event, site);
      if (const auto counter = exact.find({site.device, site.layer}); counter != exact.end())
        out.tracks.count(counter->second.track, event.time_ns, counter->second.bytes += event.bytes);
      end_ns = std::max(end_ns, event.time_ns);
      return true;
    });
    allocations.finish(end_ns);
  }
  for (const Counter& counter : last_values) out.tracks.count(counter.track, end_ns, counter.bytes);
}

}  // namespace gpumemtrace::analyzer::exports
