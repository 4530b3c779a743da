// Totals for each layer and each site, and what each site held at its layer's peak.
#pragma once
#include <map>
#include <memory>
#include <utility>

#include "preload/aggregate/fast_paths.h"
#include "preload/aggregate/loop_history.h"
#include "preload/aggregate/phases.h"
#include "preload/aggregate/site_history.h"
#include "preload/aggregate/slices.h"
#include "preload/aggregate/timeline.h"
#include "preload/system/hot_path.h"
#include "trace/event.h"

namespace gpumemtrace::aggregate {

class Accounts {
 public:
  // With the limits on stacks, slices and failures, these keep a trace within what a reader takes in.
  static constexpr size_t kMostSites = 1 << 17, kMostWindows = 600'000;

  Accounts() = default;
  Accounts(const Accounts&) = delete;
  Accounts& operator=(const Accounts&) = delete;

  // A site and its layer, after a change.
  struct Balance {
    const trace::Site& site;
    const SiteHistory& history;
    const trace::LayerTotals& layer;
  };

  // `number` counts the process's allocations.
  Balance allocate(const trace::Event& event, const Context& context, std::span<const OpenLoop> loops,
                   int64_t number);
  Balance release(int64_t site, int64_t bytes, int64_t time_ns, bool in_backward,
                  std::span<const OpenLoop> loops);
  // Changes the size of one of the site's blocks.
  Balance resize(int64_t site, int64_t bytes, int64_t time_ns) {
    return change(*sites_[site - 1], bytes, 0, time_ns);
  }
  void count_refusal(const trace::Event& event);
  // For the layers whose totals are told to us, and are not the sum of their sites.
  void set_total(int device, trace::Layer layer, int64_t bytes, int64_t time_ns);

  int64_t live_bytes(int device, trace::Layer layer) const;
  void for_layers(auto visit) const {
    for (const auto& [key, layer] : layers_) visit(layer.totals);
  }
  int64_t site_count() const { return std::ssize(sites_); }
  const trace::Site& site(int64_t id) const { return sites_[id - 1]->row; }
  const SiteHistory& history(int64_t id) const { return sites_[id - 1]->history; }
  // `is_growth` unless it is what a thread takes at its first call.
  void add_workspace(int64_t site, int64_t bytes, bool is_growth);
  RARE void remove_workspace(int64_t site, int64_t bytes);
  // What an inventory found of it in models and optimizers that are in use.
  void note_use(int64_t site, int64_t bytes);

  // Makes all histories coarser, from now on too. Returns false if they are as coarse as they get.
  bool thin();
  // What was given up for those limits, each once.
  std::vector<const char*> take_notices() { return std::exchange(notices_, {}); }

  void take_changes(bool exact, trace::Rows& out);

 private:
  struct LayerAccount {
    trace::LayerTotals totals;
    Timeline timeline;
    Slices slices;
    int64_t peaks = 0;        // how often the peak has risen
    int64_t cache_bytes = 0;  // the driver's layer: what PyTorch's allocator holds of it
    void set_live(int64_t bytes, int64_t time_ns);
  };

  struct SiteKey {
    trace::StackId stack, native_stack;
    const char* api;
    uint32_t phase;
    int8_t device;
    trace::Layer layer;
    trace::Stage stage;
    trace::Backing backing;
    bool operator==(const SiteKey&) const = default;
  };
  struct SiteKeyHash {
    size_t operator()(const SiteKey& key) const {
      return Scatter()((uint64_t{key.native_stack} << 20 ^ key.stack) << 16 ^ key.phase << 4 ^ key.device);
    }
  };

  struct SiteAccount {
    SiteAccount(const SiteKey& its_key, WindowLimits& limits) : key(its_key), history(limits) {}
    SiteKey key;
    trace::Site row;
    SiteHistory history;
    LoopHistories in_loops;
    LayerAccount* layer = nullptr;
    int64_t peaks_seen = 0, workspace_bytes = 0;
    bool changed = false;
    bool is_as_at_peak() const {
      return row.bytes_at_peak == row.live_bytes && row.blocks_at_peak == row.live_blocks();
    }
    void catch_up_with_peak();
  };

  struct Limits {
    size_t layer_windows;
    int64_t slices;
  };
  Limits limits() const {
    return {Timeline::kMaxWindows >> thinnings_, trace::kMostSlices >> 2 * thinnings_};
  }

  static size_t index_of(int device, trace::Layer layer) {
    return size_t{static_cast<uint8_t>(device)} * names_of(layer).size() + static_cast<size_t>(layer);
  }
  LayerAccount& layer_account(int device, trace::Layer layer) {
    LayerAccount* account = layers_by_index_[index_of(device, layer)];
    return account ? *account : open_layer(device, layer);
  }
  RARE LayerAccount& open_layer(int device, trace::Layer layer);
  SiteAccount& site_account(const trace::Event& event, const Context& context);
  RARE SiteAccount& open_site(SiteKey key, const trace::Event& event, const Context& context);
  RARE void lower_window_limits();
  void keep_to_window_limits();
  void note_change(SiteAccount& site);
  RARE void follow_cache(const SiteAccount& segments, int64_t time_ns);
  Balance change(SiteAccount& site, int64_t bytes, int64_t blocks, int64_t time_ns);

  std::map<std::pair<int, trace::Layer>, LayerAccount> layers_;
  std::array<LayerAccount*, 256 * names_of(trace::Layer{}).size()> layers_by_index_{};  // every event asks
  std::vector<std::unique_ptr<SiteAccount>> sites_;
  FlatMap<SiteKey, SiteAccount*, SiteKeyHash> sites_by_key_;
  // A loop meets its stacks in the order of their ids, where the table would miss the cache.
  std::vector<SiteAccount*> last_site_by_stack_;
  std::vector<bool> is_unsettled_;  // beside `sites_`: whether a commit has to look at it
  WindowLimits window_limits_;
  LoopWindowLimits loop_limits_;
  int64_t allocations_ = 0;
  int thinnings_ = 0;
  bool has_too_many_sites_ = false;
  std::vector<const char*> notices_;
};

}  // namespace gpumemtrace::aggregate
