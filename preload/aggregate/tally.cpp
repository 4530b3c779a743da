#include "preload/aggregate/tally.h"

#include <algorithm>
#include <utility>

#include "preload/aggregate/own_ranges.h"

namespace gpumemtrace::aggregate {

void Tally::Account::update_peak() {
  if (live_bytes <= peak_bytes) return;
  peak_bytes = live_bytes;
  ++peaks;
}

// A site that has not changed since the peak still holds what it held then.
void Tally::Account::catch_up(Site& site) const {
  if (std::exchange(site.peaks_seen, peaks) != peaks) site.at_peak = site.live;
}

void Tally::Account::change(const Block& block, int sign) {
  Site& site = sites[block.site];
  catch_up(site);
  site.live.bytes += sign * block.bytes;
  site.live.blocks += sign;
  live_bytes += sign * block.bytes;
}

bool Tally::follow(const trace::Event& event) {
  if (!is_range(event.entry) || (event.detail != kTallyRange && event.detail != kUntalliedRange))
    return false;
  const bool begins = event.action == trace::Action::kEnter;
  if (event.detail == kUntalliedRange) {
    pauses_ = std::max<int64_t>(0, pauses_ + (begins ? 1 : -1));
  } else {
    *this = {};
    is_open_ = begins;
  }
  return true;
}

void Tally::change(const Block& block, const trace::Site& site, int sign) {
  Device& device = devices_[site.device];
  device.all.change(block, sign);
  if (site.layer == trace::Layer::kTensor) device.tensors.change(block, sign);
}

void Tally::add(const Block& block, const trace::Site& site) {
  if (pauses_) return;
  has_segment_ |= site.layer == trace::Layer::kDriver && site.in_cache;
  has_tensor_ |= site.layer == trace::Layer::kTensor;
  if (!is_in_use(site.layer, site.in_cache)) return;
  members_.insert(block.number);
  change(block, site, 1);
}

void Tally::release(const Block& block, const trace::Site& site) {
  // A context has the number of the allocation before it.
  if (!is_in_use(site.layer, site.in_cache) || !has(block)) return;
  devices_[site.device].tensors.update_peak();
  devices_[site.device].all.update_peak();
  leave_out(block, site);
}

void Tally::leave_out(const Block& block, const trace::Site& site) {
  if (members_.erase(block.number)) change(block, site, -1);
}

std::vector<Tally::Peak> Tally::peaks() {
  std::vector<Peak> peaks;
  for (auto& [number, device] : devices_) {
    for (Account* account : {&device.tensors, &device.all}) {
      account->update_peak();
      Peak& peak = peaks.emplace_back(Peak{number, {}});
      for (auto& [id, site] : account->sites) {
        account->catch_up(site);
        if (site.at_peak.blocks) peak.sites[id] = site.at_peak;
      }
    }
  }
  return peaks;
}

}  // namespace gpumemtrace::aggregate
