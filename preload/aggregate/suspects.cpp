#include "preload/aggregate/suspects.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace gpumemtrace::aggregate {
namespace {

constexpr int64_t kFewestRises = 3, kLeastKept = 256 << 10;
constexpr int64_t kLeastLarge = 4 << 20, kLargeShare = 50;
constexpr int64_t kMostWhenFull = int64_t{1} << 44;
constexpr size_t kMostHolders = 8;
// Later sites get one holder each, so that a trace stays within what a reader accepts.
constexpr size_t kMostSitesWithSeveralHolders = 4096;

struct FoundBlock {
  const Block* block;
  const HeldBlock* held;
};

// Largest first.
std::vector<trace::Holder> add_up(int64_t site, std::vector<FoundBlock>& blocks) {
  const auto older_end = blocks.begin() + (std::ssize(blocks) + 1) / 2;
  std::ranges::nth_element(blocks, older_end, {},
                           [](const FoundBlock& found) { return found.block->number; });
  std::map<std::pair<std::string_view, std::string_view>, trace::Holder> by_path;
  for (auto found = blocks.begin(); found != blocks.end(); ++found) {
    const HeldBlock& held = *found->held;
    const std::pair<std::string_view, std::string_view> key(held.path, held.traits);
    // What has no name and none of the older blocks is work under way, on this thread or another.
    if (found >= older_end && held.path.empty() && !by_path.contains(key)) continue;
    trace::Holder& holder = by_path[key];
    if (holder.blocks++ == 0) holder = {site, 0, held.path, held.traits, 0, 1};
    holder.bytes += found->block->bytes;
    holder.visible_bytes += held.visible_bytes;
  }
  std::vector<trace::Holder> holders;
  holders.reserve(by_path.size());
  for (auto& [key, holder] : by_path) holders.push_back(std::move(holder));
  std::ranges::stable_sort(holders, std::greater(), &trace::Holder::bytes);
  return holders;
}

}  // namespace

bool Suspects::is_growing(int64_t site) const {
  const trace::Layer layer = accounts_.site(site).layer;
  return (layer == trace::Layer::kTensor || layer == trace::Layer::kPinned) &&
         accounts_.history(site).rises() >= 2;
}

bool Suspects::has_doubled(const trace::Site& site, const SiteHistory& history) {
  if (history.rises() < kFewestRises || history.kept_bytes() < kLeastKept || !is_growing(site.id)) [[likely]]
    return false;
  const auto searched = searched_.find(site.id);
  const bool is_doubled =
      history.kept_bytes() >= 2 * (searched == searched_.end() ? 0 : searched->second.kept_bytes) &&
      site.live_bytes >= history.kept_bytes() / 2;
  has_doubled_ |= is_doubled;
  return is_doubled;
}

bool Suspects::has_any(const trace::Progress& progress) const {
  return has_doubled_ && progress.allocations >= next_search_at_;
}

// Those that keep much from earlier passes, which no inventory has explained.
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
  if (occasion == Occasion::kSteadyState || occasion == Occasion::kFailure)
    std::ranges::copy(large_sites(occasion, progress), std::inserter(sites, sites.end()));
  if (sites.empty() && occasion != Occasion::kFailure && !has_any(progress)) return {};
  // One cause often keeps the blocks of many sites, and one search serves them all.
  for (int64_t site = 1; site <= accounts_.site_count(); ++site) {
    if (!is_growing(site) || accounts_.site(site).live_blocks() == 0) continue;
    // At exit the job's functions have returned, so any earlier answer is the better one.
    if (occasion == Occasion::kExit &&
        (searched_[site].explained_bytes || accounts_.site(site).layer == trace::Layer::kPinned))
      continue;
    sites.insert(site);
    if (accounts_.history(site).rises() >= kFewestRises)
      searched_[site].kept_bytes = accounts_.history(site).kept_bytes();
  }
  has_doubled_ = false;
  // Thousands of sites can double one after another, and must not get a search each.
  next_search_at_ = progress.allocations + std::ssize(sites);
  for (auto& [site, searched] : searched_) searched.is_wanted = false;
  for (const int64_t site : sites) {
    searched_[site].wanted_bytes = 0;
    searched_[site].is_wanted = true;
  }
  std::vector<WantedBlock> wanted;
  for (const Blocks* blocks : {&tensors_, &pinned_}) {
    for (const auto& [address, block] : blocks->all()) {
      if (block.is_workspace) continue;
      if (!sites.contains(block.site)) {
        if (occasion == Occasion::kFailure && blocks == &tensors_)
          wanted.push_back({address, block.bytes, false, true});
        continue;
      }
      const trace::Site& site = accounts_.site(block.site);
      const bool may_be_on_its_way =
          occasion == Occasion::kGrowth && block.number == site.last_allocation && site.live_blocks() > 1;
      wanted.push_back({address, block.bytes, blocks == &pinned_, may_be_on_its_way});
      Searched& searched = searched_[block.site];
      if (!may_be_on_its_way) searched.wanted_bytes += block.bytes;
      const bool is_being_built = occasion == Occasion::kGrowth && block.number == site.first_allocation &&
                                  block.passes == static_cast<uint32_t>(progress.passes) &&
                                  site.stage == trace::Stage::kNone;
      // The first model has the search in the steady state.
      if (is_being_built && progress.passes > 0 && !std::exchange(searched.was_being_built, true))
        settles_at_ = progress.passes + kFewestRises;
    }
  }
  return wanted;
}

void Suspects::add(const std::vector<HeldBlock>& found) {
  std::map<int64_t, std::vector<FoundBlock>> by_site;
  for (const HeldBlock& held : found) {
    const Block* block = (tensors_.find(held.address) ? tensors_ : pinned_).find(held.address);
    const auto searched = block ? searched_.find(block->site) : searched_.end();
    if (searched != searched_.end() && searched->second.is_wanted)
      by_site[block->site].push_back({block, &held});
  }
  for (auto& [site, blocks] : by_site) {
    int64_t explained = 0, bounded = 0, when_full = 0;
    for (const auto& [block, held] : blocks) {
      explained += block->bytes;
      bounded += held->full_bytes ? block->bytes : 0;
      when_full += held->full_bytes;
    }
    // A search that ran out of time may have met only the loop's variable, which holds the newest block.
    if (explained < std::max(searched_[site].explained_bytes, searched_[site].wanted_bytes / 2)) continue;
    searched_[site].explained_bytes = explained;
    const bool is_bounded = bounded > explained / 2;
    if (std::exchange(searched_[site].is_bounded, is_bounded) || is_bounded)
      new_bounds_[site] = is_bounded ? std::min(when_full, kMostWhenFull) : 0;
    std::vector<trace::Holder> holders = add_up(site, blocks);
    bool& has_several = searched_[site].has_several_holders;
    if (!has_several && holders.size() > 1 && sites_with_several_holders_ < kMostSitesWithSeveralHolders) {
      has_several = true;
      ++sites_with_several_holders_;
    }
    holders.resize(std::min(holders.size(), has_several ? kMostHolders : 1));
    for (size_t index = 0; index < holders.size(); ++index)
      holders[index].position = static_cast<int64_t>(index);
    new_holders_[site] = std::move(holders);
  }
}

void Suspects::take_changes(trace::Rows& out) {
  for (const auto& [site, bytes] : std::exchange(new_bounds_, {})) out.bounds.push_back({site, bytes});
  for (auto& [site, holders] : std::exchange(new_holders_, {}))
    std::ranges::move(holders, std::back_inserter(out.holders));
}

}  // namespace gpumemtrace::aggregate
