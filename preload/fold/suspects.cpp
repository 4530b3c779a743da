#include "preload/fold/suspects.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace gpumemtrace::fold {
namespace {

constexpr int64_t kFewestRises = 3, kLeastKept = 256 << 10;
constexpr int64_t kLeastLarge = 4 << 20, kLargeShare = 50;
constexpr size_t kMostHolders = 8;

}  // namespace

bool Suspects::is_growing(int64_t site) const {
  const trace::Layer layer = accounts_.site(site).layer;
  return (layer == trace::Layer::kTensor || layer == trace::Layer::kPinned) &&
         accounts_.history(site).rises() >= 2;
}

bool Suspects::has_doubled(const trace::Site& site, const SiteHistory& history) const {
  if (history.rises() < kFewestRises || history.kept_bytes() < kLeastKept || !is_growing(site.id)) [[likely]]
    return false;
  const auto searched = searched_.find(site.id);
  return history.kept_bytes() >= 2 * (searched == searched_.end() ? 0 : searched->second.kept_bytes) &&
         site.live_bytes >= history.kept_bytes() / 2;
}

// Those that keep much from earlier passes, which no census has explained.
std::vector<int64_t> Suspects::large_sites(Occasion occasion, const trace::Progress& progress) {
  const uint32_t least_age = occasion == Occasion::kFailure ? 0 : 3;
  std::map<int64_t, int64_t> old_bytes;
  int64_t total = 0;
  for (const auto& [address, block] : tensors_.all()) {
    total += block.bytes;
    if (static_cast<uint32_t>(progress.passes) - block.passes >=
        std::max<uint32_t>(least_age, block.is_activation)) {
      old_bytes[block.site] += block.bytes;
    }
  }
  std::vector<int64_t> sites;
  for (const auto& [site, bytes] : old_bytes) {
    if (bytes - accounts_.site(site).model_bytes < std::max(kLeastLarge, total / kLargeShare)) continue;
    if (occasion == Occasion::kFailure || !std::exchange(searched_[site].as_idle, true))
      sites.push_back(site);
  }
  return sites;
}

std::vector<WantedBlock> Suspects::choose(Occasion occasion, const trace::Progress& progress) {
  std::set<int64_t> sites;
  if (occasion != Occasion::kGrowth)
    std::ranges::copy(large_sites(occasion, progress), std::inserter(sites, sites.end()));
  bool is_due = !sites.empty() || occasion == Occasion::kFailure || occasion == Occasion::kPutOff;
  for (int64_t site = 1; site <= accounts_.site_count() && !is_due; ++site)
    is_due = has_doubled(accounts_.site(site), accounts_.history(site));
  if (!is_due) return {};
  // One cause often keeps the blocks of many sites, and one search serves them all.
  for (int64_t site = 1; site <= accounts_.site_count(); ++site) {
    if (!is_growing(site) || accounts_.site(site).live_blocks() == 0) continue;
    sites.insert(site);
    if (accounts_.history(site).rises() >= kFewestRises)
      searched_[site].kept_bytes = accounts_.history(site).kept_bytes();
  }
  for (const int64_t site : sites) searched_[site].wanted_bytes = 0;
  std::vector<WantedBlock> wanted;
  for (const Blocks* blocks : {&tensors_, &pinned_}) {
    for (const auto& [address, block] : blocks->all()) {
      if (!sites.contains(block.site) || block.is_workspace) continue;
      wanted.push_back({address, block.bytes});
      searched_[block.site].wanted_bytes += block.bytes;
    }
  }
  return wanted;
}

void Suspects::add(const std::vector<HeldBlock>& found) {
  std::map<int64_t, std::map<std::pair<std::string, std::string>, trace::Holder>> by_site;
  for (const HeldBlock& held : found) {
    const Block* block = (tensors_.find(held.address) ? tensors_ : pinned_).find(held.address);
    if (!block) continue;
    const int64_t site = block->site;
    trace::Holder& holder =
        by_site[site]
            .try_emplace({held.path, held.traits}, trace::Holder{site, 0, held.path, held.traits})
            .first->second;
    holder.bytes += block->bytes;
    holder.visible_bytes += held.visible_bytes;
    ++holder.blocks;
  }
  for (const auto& entry : by_site) {
    const int64_t site = entry.first;
    std::vector<trace::Holder> holders;
    int64_t explained = 0;
    for (const auto& [key, holder] : entry.second) explained += holders.emplace_back(holder).bytes;
    // A search that ran out of time may have met only the loop's variable, which holds the newest block.
    if (explained < std::max(searched_[site].explained_bytes, searched_[site].wanted_bytes / 2)) continue;
    searched_[site].explained_bytes = explained;
    std::ranges::stable_sort(holders, std::greater(), &trace::Holder::bytes);
    std::erase_if(new_holders_, [&](const trace::Holder& holder) { return holder.site == site; });
    for (size_t index = 0; index < std::min(holders.size(), kMostHolders); ++index) {
      new_holders_.emplace_back(holders[index]).position = static_cast<int64_t>(index);
    }
  }
}

void Suspects::take_changes(std::vector<trace::Holder>& out) { out = std::exchange(new_holders_, {}); }

}  // namespace gpumemtrace::fold
