#include "preload/fold/accounts.h"

#include <utility>

namespace gpumemtrace::fold {

using trace::Layer;

void Accounts::LayerAccount::set_live(int64_t bytes, int64_t time_ns) {
  if (bytes == totals.live_bytes) return;
  totals.live_bytes = bytes;
  timeline.record(time_ns, bytes);
  if (bytes <= totals.peak_bytes) [[likely]]
    return;
  totals.peak_bytes = bytes;
  totals.peak_ns = time_ns;
  ++peaks;
}

// A new peak visits no site. A site that has not changed since the peak still holds what it held then, so
// it is enough to look just before each change.
void Accounts::SiteAccount::catch_up_with_peak() {
  if (peaks_seen == layer->peaks) [[likely]]
    return;
  peaks_seen = layer->peaks;
  changed |= row.bytes_at_peak != row.live_bytes || row.blocks_at_peak != row.live_blocks();
  row.bytes_at_peak = row.live_bytes;
  row.blocks_at_peak = row.live_blocks();
}

Accounts::LayerAccount& Accounts::open_layer(int device, Layer layer) {
  LayerAccount*& account = layers_by_index_[index_of(device, layer)];
  account = &layers_[{device, layer}];
  account->totals = {.device = device, .layer = layer};
  account->timeline.limit_to(limits().layer_windows);
  account->slices.limit_to(limits().slices);
  return *account;
}

Accounts::SiteAccount& Accounts::site_account(const trace::Event& event, const Context& context) {
  const char* api = event.space == trace::Space::kTensor ? nullptr : event.api;
  const SiteKey key{event.stack,  event.native_stack, api,           static_cast<uint32_t>(context.phase),
                    event.device, layer_of(event),    context.stage, event.backing};
  const auto known = sites_by_key_.find(key);
  return known != sites_by_key_.end() ? *known->second : open_site(key, event, context);
}

Accounts::SiteAccount& Accounts::open_site(const SiteKey& key, const trace::Event& event,
                                           const Context& context) {
  SiteAccount*& site = sites_by_key_[key];
  site = sites_.emplace_back(std::make_unique<SiteAccount>()).get();
  site->history.limit_to(limits().site_windows);
  site->layer = &layer_account(event.device, layer_of(event));
  site->row = {.id = std::ssize(sites_),
               .device = event.device,
               .layer = layer_of(event),
               .stack = event.stack,
               .native_stack = event.native_stack,
               .in_cache = event.in_cache,
               .first_allocation = allocations_,
               .phase = context.phase,
               .stage = context.stage,
               .in_operation = context.in_operation,
               .backing = event.backing};
  if (key.api) site->row.api = key.api;
  return *site;
}

Accounts::Balance Accounts::change(SiteAccount& site, int64_t bytes, int64_t blocks, int64_t time_ns) {
  site.catch_up_with_peak();
  site.changed = true;
  site.row.live_bytes += bytes;
  LayerAccount& layer = *site.layer;
  if (site.row.in_cache) [[unlikely]]
    layer.cache_bytes += bytes;
  if (site.row.layer != Layer::kProcess) [[likely]] {
    layer.set_live(layer.totals.live_bytes + bytes, time_ns);
    layer.slices.record({site.row.id, bytes, blocks}, time_ns);
  }
  return {site.row, site.history, layer.totals};
}

Accounts::Balance Accounts::allocate(const trace::Event& event, const Context& context, int64_t number) {
  allocations_ = number;
  SiteAccount& site = site_account(event, context);
  const Balance balance = change(site, event.bytes, 1, event.time_ns);
  ++site.layer->totals.allocations;
  ++site.row.allocations;
  site.row.allocated_bytes += event.bytes;
  site.row.last_allocation = number;
  site.row.last_layer_bytes = balance.layer.live_bytes;
  site.history.record(site.row, {event.bytes, event.time_ns, context.iteration, balance.layer.live_bytes});
  return balance;
}

Accounts::Balance Accounts::release(int64_t site_id, int64_t bytes, int64_t time_ns) {
  SiteAccount& site = *sites_[site_id - 1];
  const Balance balance = change(site, -bytes, -1, time_ns);
  ++site.layer->totals.frees;
  ++site.row.frees;
  site.row.last_free = allocations_;
  if (site.row.in_cache) follow_cache(site, time_ns);
  return balance;
}

// PyTorch reports nothing when it empties its cache.
void Accounts::follow_cache(const SiteAccount& segments, int64_t time_ns) {
  if (segments.row.layer != Layer::kDriver || segments.row.backing == trace::Backing::kPool) return;
  if (live_bytes(segments.row.device, Layer::kReserved) > segments.layer->cache_bytes)
    set_total(segments.row.device, Layer::kReserved, segments.layer->cache_bytes, time_ns);
}

void Accounts::count_refusal(const trace::Event& event) {
  ++layer_account(event.device, event.device == trace::kHost ? Layer::kPinned : Layer::kDriver)
        .totals.refusals;
}

void Accounts::set_total(int device, Layer layer, int64_t bytes, int64_t time_ns) {
  layer_account(device, layer).set_live(bytes, time_ns);
}

int64_t Accounts::live_bytes(int device, Layer layer) const {
  const LayerAccount* account = layers_by_index_[index_of(device, layer)];
  return account ? account->totals.live_bytes : 0;
}

void Accounts::add_workspace(int64_t site_id, int64_t bytes) {
  SiteAccount& site = *sites_[site_id - 1];
  site.history.leave_out_first_workspace(bytes);
  site.workspace_bytes = std::max(site.workspace_bytes, bytes);
  note_use(site_id, bytes);
}

// PyTorch gives its workspaces back after capturing a graph, and in later versions after each call. One that
// goes at once was never part of what the site keeps.
void Accounts::remove_workspace(int64_t site_id, int64_t bytes) {
  SiteAccount& site = *sites_[site_id - 1];
  site.history.forget_workspace();
  if (site.row.last_allocation != allocations_) return;
  site.workspace_bytes = 0;
  if (site.row.model_bytes == bytes) note_use(site_id, 0);
}

// Gradients come and go, so the most that was seen stands until the whole model has fallen out of use.
void Accounts::note_use(int64_t site_id, int64_t bytes) {
  SiteAccount& site = *sites_[site_id - 1];
  const int64_t used = bytes ? std::max(bytes, site.row.model_bytes) : site.workspace_bytes;
  site.changed |= std::exchange(site.row.model_bytes, used) != used;
}

bool Accounts::thin() {
  constexpr int kMostThinnings = 3;
  if (thinnings_ == kMostThinnings) return false;
  ++thinnings_;
  for (auto& [key, layer] : layers_) {
    layer.timeline.limit_to(limits().layer_windows);
    layer.slices.limit_to(limits().slices);
  }
  for (const auto& site : sites_) site->history.limit_to(limits().site_windows);
  return true;
}

void Accounts::take_changes(bool exact, trace::Rows& out) {
  for (auto& [key, layer] : layers_) {
    out.layers.push_back(layer.totals);
    layer.timeline.take_changes(key.first, key.second, out.timeline);
    layer.slices.take_changes(key.first, key.second, out);
  }
  for (const auto& account : sites_) {
    SiteAccount& site = *account;
    site.catch_up_with_peak();
    site.history.take_changes(exact, out.site_windows);
    if (!std::exchange(site.changed, false)) continue;
    site.row.climb = site.history.climb();
    out.sites.push_back(site.row);
  }
}

}  // namespace gpumemtrace::fold
