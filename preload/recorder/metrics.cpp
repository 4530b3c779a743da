#include "preload/recorder/metrics.h"

#include <fmt/format.h>

#include <map>

#include "preload/aggregate/ledger.h"

namespace gpumemtrace::recorder {

using trace::Layer;

void Metrics::add_device(const trace::Device& device) {
  at(device.device).capacity_bytes = device.capacity_bytes.value_or(0);
  at(device.device).is_used = true;
}

void Metrics::publish(aggregate::Ledger& ledger, uint64_t position) {
  ledger.accounts().for_layers([&](const trace::LayerTotals& totals) {
    if (totals.device < trace::kHost) return;
    Device& device = at(totals.device);
    device.bytes[static_cast<size_t>(totals.layer)] = totals.live_bytes;
    device.peak_bytes[static_cast<size_t>(totals.layer)] = totals.peak_bytes;
  });
  for (const auto& [device, bytes] : ledger.readings().bytes_beside_driver()) {
    at(device).beside_driver_bytes = bytes;
    at(device).has_reading = true;
  }
  position_ = position;
  is_wanted_ = false;
}

void Metrics::publish(const trace::Rows& changes) {
  failures_ = changes.process.failures;
  std::map<int, std::array<int64_t, kKinds>> peaks;
  for (const trace::KindShare& share : changes.kinds) {
    if (share.failure == trace::kNoFailure)
      peaks[share.device][static_cast<size_t>(share.kind)] += share.bytes;
  }
  for (const auto& [device, kinds] : peaks) std::ranges::copy(kinds, at(device).kinds_at_peak.begin());
}

void Metrics::describe(int device, bool is_behind, std::string& out) {
  const Device& known = at(device);
  const std::string owner = device == trace::kHost ? "host" : fmt::format("gpu{}", device);
  const auto add = [&](std::string_view name, std::string_view suffix, int64_t bytes) {
    fmt::format_to(std::back_inserter(out), "{}/{}{}_bytes {}\n", owner, name, suffix, bytes);
  };
  for (size_t index = 0; index < kLayers; ++index) {
    const auto layer = static_cast<Layer>(index);
    int64_t bytes = known.bytes[index], peak_bytes = known.peak_bytes[index];
    if (device != trace::kHost && allocator_totals[device].reserved_bytes > 0) {
      const int64_t allocated_bytes = allocator_totals[device].allocated_bytes;
      if (layer == Layer::kTensor) {
        bytes = allocated_bytes;
        peak_bytes = allocator_totals[device].peak_bytes;
      }
      // PyTorch reports nothing when it empties its cache, so the ledger knows better unless it lacks
      // tensors.
      if (layer == Layer::kReserved && is_behind &&
          (peak_bytes == 0 || allocated_bytes != known.bytes[static_cast<size_t>(Layer::kTensor)]))
        bytes = allocator_totals[device].reserved_bytes;
    }
    peak_bytes = std::max(bytes, peak_bytes);
    if (peak_bytes == 0 && (layer != Layer::kDriver || device == trace::kHost)) continue;
    add(name_of(layer), "", bytes);
    add(name_of(layer), "_peak", peak_bytes);
  }
  if (std::ranges::any_of(known.kinds_at_peak, [](int64_t bytes) { return bytes > 0; })) {
    for (size_t index = 0; index < kKinds; ++index)
      add(names_of(trace::Kind{})[index], "_at_peak", known.kinds_at_peak[index]);
  }
  if (known.capacity_bytes == 0) return;
  add("capacity", "", known.capacity_bytes);
  const int64_t used_bytes = known.beside_driver_bytes + known.bytes[static_cast<size_t>(Layer::kDriver)];
  if (known.has_reading) add("free", "", std::max<int64_t>(0, known.capacity_bytes - used_bytes));
}

std::string Metrics::read(uint64_t position, int64_t dropped_events) {
  // On a busy host, a thread that sleeps or wakes another can lose its processor for milliseconds. So it
  // spins, and not at all in a steady step.
  constexpr int64_t kLongestWaitNs = 300'000;
  const int64_t deadline_ns = monotonic_ns() + kLongestWaitNs;
  const bool has_changed = position_ < changed_before_;
  while (has_changed && position_ < position && monotonic_ns() < deadline_ns) {
    if (!is_wanted_ && !is_wanted_.exchange(true)) aggregate_notifier_.notify();
    __builtin_ia32_pause();
  }
  const bool is_behind = position_ < position;
  std::string text;
  for (int device = 0; device < kDevices; ++device) {
    if (at(device).is_used) describe(device, is_behind, text);
  }
  describe(trace::kHost, is_behind, text);
  return text + fmt::format("out_of_memory_errors {}\ndropped_events {}\n", failures_.load(), dropped_events);
}

}  // namespace gpumemtrace::recorder
