#include "preload/aggregate/peaks.h"

#include <algorithm>
#include <utility>

namespace gpumemtrace::aggregate {

void Peaks::note_allocation(const trace::Site& site, int64_t live_bytes, const trace::Progress& progress) {
  if (site.device >= std::ssize(peaks_)) [[unlikely]]
    peaks_.resize(site.device + 1);
  Peak& peak = peaks_[site.device];
  if (live_bytes <= peak.bytes) [[likely]]
    return;
  peak.bytes = live_bytes;
  peak.site = site.id;
  peak.progress = progress;
  peak.released.clear();
  peak.changed = true;
}

void Peaks::note_release(int device, uint64_t address, const Block& block) {
  Peak& peak = peaks_[device];
  if (block.number <= peak.progress.allocations) [[unlikely]]
    peak.released.emplace_back(address, block);
}

void Peaks::mark_changed() {
  for (Peak& peak : peaks_) peak.changed = peak.bytes > 0;
}

std::vector<const Blocks::Entry*> Peaks::blocks(int device) const {
  std::vector<const Blocks::Entry*> found;
  for (const Blocks::Entry& entry : peaks_[device].released) found.push_back(&entry);
  for (const Blocks::Entry& entry : memory_.blocks(trace::Space::kTensor).all()) {
    if (entry.second.number <= moment(device).allocations &&
        accounts_.site(entry.second.site).device == device)
      found.push_back(&entry);
  }
  return found;
}

// By the segments as they are now. Those of a CUDA graph stay, though they are empty.
int64_t Peaks::stranded_bytes(int device) const {
  const std::vector<Extent> segments = cache_segments(memory_.extents(), accounts_, device);
  std::vector<bool> is_used(segments.size());
  for (const auto* tensor : blocks(device)) {
    auto segment = std::ranges::upper_bound(segments, tensor->first, {}, &Extent::end);
    for (; segment != segments.end() && segment->address < tensor->first + tensor->second.bytes; ++segment)
      is_used[segment - segments.begin()] = true;
  }
  int64_t kept = 0;
  for (size_t index = 0; index < segments.size(); ++index) {
    if (is_used[index] || accounts_.site(segments[index].site).stage == trace::Stage::kCapture)
      kept += segments[index].bytes;
  }
  return std::max<int64_t>(0, kept - peaks_[device].bytes);
}

std::vector<int> Peaks::take_changes(bool exact, std::vector<trace::Peak>& out) {
  constexpr int64_t kCommitsBetweenListings = 8, kBlocksListedInACommit = 1000;
  std::vector<int> changed;
  if (--commits_to_wait_ > 0 && !exact) return changed;
  commits_to_wait_ = std::max(kCommitsBetweenListings,
                              memory_.blocks(trace::Space::kTensor).size() / kBlocksListedInACommit);
  for (int device = 0; device < std::ssize(peaks_); ++device) {
    Peak& peak = peaks_[device];
    if (!std::exchange(peak.changed, false)) continue;
    changed.push_back(device);
    out.push_back({device, peak.bytes, peak.site, peak.progress.steps, stranded_bytes(device)});
  }
  return changed;
}

}  // namespace gpumemtrace::aggregate
