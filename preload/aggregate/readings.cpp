#include "preload/aggregate/readings.h"

#include <algorithm>
#include <utility>

namespace gpumemtrace::aggregate {

using trace::Backing;
using trace::HostMoment;
using trace::Layer;
using trace::Space;

// The driver takes device memory in whole pages, which small allocations share.
static int64_t rest_of_pages(std::vector<Extent> extents) {
  constexpr uint64_t kPage = 2 << 20;
  std::ranges::sort(extents, {}, &Extent::address);
  int64_t rest = 0;
  uint64_t next_page = 0;
  for (const Extent& extent : extents) {
    const uint64_t first = std::max(next_page, extent.address / kPage);
    next_page = std::max(first, (extent.address + extent.bytes + kPage - 1) / kPage);
    rest += static_cast<int64_t>((next_page - first) * kPage) - extent.bytes;
  }
  return std::max<int64_t>(0, rest);
}

void Readings::learn_sites() {
  for (int64_t id = std::ssize(devices_); id <= accounts_.site_count(); ++id) {
    const trace::Site& site = accounts_.site(id);
    devices_.push_back(static_cast<int8_t>(site.device));
    if (site.layer != Layer::kTensor) other_sites_.push_back(id);
  }
}

std::optional<Readings::Sum> Readings::sum_of(const DeviceSample& sample) {
  learn_sites();
  Sum sum{{0, sample.device, sample.time_ns, sample.process_bytes, sample.card_bytes}, {}, sample.neighbours};
  sum.row.unmeasured_loads = sample.unmeasured_loads;
  std::vector<Extent> plain;
  std::map<uint64_t, int64_t> idle = sample.pool_bytes;
  for (const auto& [address, block] : memory_.blocks(Space::kDevice).all()) {
    if (devices_[block.site] != sample.device) continue;
    if (block.backing == Backing::kPlain) plain.push_back({address, block.bytes});
    if (block.backing == Backing::kPool && idle.contains(block.owner)) idle[block.owner] -= block.bytes;
  }
  for (const auto& [pool, bytes] : idle) {
    if (bytes < 0) return std::nullopt;
    sum.row.pool_idle_bytes += bytes;
  }
  sum.row.rounding_bytes = rest_of_pages(std::move(plain));
  sum.explained_bytes = sum.row.rounding_bytes + sum.row.pool_idle_bytes;
  for (const int64_t id : other_sites_) {
    const trace::Site& site = accounts_.site(id);
    if (site.device != sample.device || site.live_bytes == 0) continue;
    sum.shares.push_back({0, sample.device, id, site.live_bytes});
    if (trace::is_in_nvml(site.backing)) sum.explained_bytes += site.live_bytes;
  }
  return sum;
}

// By address, because another allocator can supply PyTorch's segments, or take their memory away for a while.
void Readings::place_tensors(Sum& sum) const {
  const std::vector<Extent> extents = memory_.extents();
  const auto end_of_extent = [](const Extent& extent) { return extent.address + extent.bytes; };
  std::vector<int64_t> by_extent(extents.size());
  auto first = extents.end();
  for (const auto& [address, tensor] : memory_.blocks(Space::kTensor).all()) {
    if (devices_[tensor.site] != sum.row.device) continue;
    // Tensors that were made one after another mostly share a segment.
    if (first == extents.end() || address < first->address || address >= end_of_extent(*first))
      first = std::ranges::upper_bound(extents, address, {}, end_of_extent);
    const uint64_t end = address + tensor.bytes;
    int64_t backed = 0;
    for (auto extent = first; extent != extents.end() && extent->address < end; ++extent) {
      const auto bytes =
          static_cast<int64_t>(std::min(end, end_of_extent(*extent)) - std::max(address, extent->address));
      by_extent[extent - extents.begin()] += bytes;
      backed += bytes;
    }
    sum.tensor_bytes += backed;
    // A pool's tensor without a block of the driver's was captured, and lies in the graphs' memory.
    if (tensor.backing != Backing::kPool)
      sum.row.unmapped_bytes += std::max<int64_t>(0, tensor.bytes - backed);
  }
  std::map<int64_t, int64_t> by_site;
  for (size_t index = 0; index < extents.size(); ++index) by_site[extents[index].site] += by_extent[index];
  for (trace::ReadingShare& share : sum.shares)
    share.tensor_bytes = std::min(share.bytes, by_site[share.site]);
}

std::optional<int64_t> Readings::explained_bytes(const DeviceSample& sample) {
  const auto sum = sum_of(sample);
  return sum ? std::optional(sum->explained_bytes) : std::nullopt;
}

bool Readings::add(const DeviceSample& sample, int64_t failure) {
  auto sum = sum_of(sample);
  if (!sum) return false;
  place_tensors(*sum);
  const int device = sample.device;
  if (failure) sums_[{failure, device}] = *sum;
  if (!sample.is_at_rest) return failure != 0;
  if (sample.process_bytes)
    accounts_.set_total(device, Layer::kProcess, *sample.process_bytes, sample.time_ns);
  // PyTorch reports nothing when its stream-ordered pool shrinks.
  const bool has_pooled_tensors =
      !sample.pool_bytes.empty() &&
      std::ranges::any_of(memory_.blocks(Space::kTensor).all(), [&](const auto& entry) {
        return entry.second.backing == Backing::kPool && devices_[entry.second.site] == device;
      });
  int64_t pools = 0;
  for (const auto& [pool, bytes] : sample.pool_bytes) pools += bytes;
  if (has_pooled_tensors && pools < accounts_.live_bytes(device, Layer::kReserved))
    accounts_.set_total(device, Layer::kReserved, pools, sample.time_ns);

  if (sample.card_bytes)
    bytes_beside_driver_[device] = *sample.card_bytes - accounts_.live_bytes(device, Layer::kDriver);
  int64_t& most = most_driver_bytes_read_[device];
  most = std::max(most, accounts_.live_bytes(device, Layer::kDriver));
  const auto [highest, is_first] = sums_.try_emplace({trace::kHighestReading, device}, *sum);
  if (sum->height() > highest->second.height()) highest->second = *sum;
  Sum& latest = sums_[{trace::kLatestReading, device}];
  const bool is_same = !is_first && latest.height() == sum->height() && latest.shares == sum->shares &&
                       latest.neighbours == sum->neighbours && latest.row.card_bytes == sample.card_bytes &&
                       latest.row.unmeasured_loads == sample.unmeasured_loads;
  if (!is_same) latest = std::move(*sum);
  return !is_same || failure;
}

void Readings::forget(int64_t failure) {
  std::erase_if(sums_, [&](const auto& entry) { return entry.first.first == failure; });
}

bool Readings::has_unread_peak(int device, double margin) const {
  const auto read = most_driver_bytes_read_.find(device);
  return static_cast<double>(accounts_.live_bytes(device, Layer::kDriver)) >
         (read == most_driver_bytes_read_.end() ? 0 : static_cast<double>(read->second) * (1 + margin));
}

void Readings::add_host(const trace::HostMemory& now) {
  constexpr int64_t kSecond = 1'000'000'000, kGrain = 1 << 20;
  if (host_.empty()) host_[HostMoment::kFirst] = host_[HostMoment::kPrevious] = next_previous_ = now;
  if (now.time_ns - next_previous_.time_ns >= kSecond)
    host_[HostMoment::kPrevious] = std::exchange(next_previous_, now);
  trace::HostMemory& tightest = host_.try_emplace(HostMoment::kTightest, now).first->second;
  if (now.room_bytes() < tightest.room_bytes()) tightest = now;
  host_[HostMoment::kLatest] = now;
  accounts_.set_total(trace::kHost, Layer::kResident, now.resident_bytes / kGrain * kGrain, now.time_ns);
}

void Readings::list_host(trace::Rows& out) const {
  for (const auto& [moment, row] : host_) out.host_memory.emplace_back(row).moment = moment;
}

void Readings::take_changes(trace::Rows& out) {
  std::tie(out.process.nvml, out.process.nvml_pid) = nvml_;
  list_host(out);
  for (auto& [key, sum] : sums_) {
    if (!std::exchange(sum.changed, false)) continue;
    out.readings.emplace_back(sum.row).moment = key.first;
    for (const trace::ReadingShare& share : sum.shares)
      out.reading_shares.emplace_back(share).moment = key.first;
    for (const trace::Neighbour& other : sum.neighbours)
      out.neighbours.emplace_back(other).moment = key.first;
  }
}

}  // namespace gpumemtrace::aggregate
