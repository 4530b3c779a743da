#include "preload/fold/kinds.h"

#include <algorithm>
#include <utility>

namespace gpumemtrace::fold {
namespace {

using trace::Kind;
using trace::Stage;

constexpr int64_t kCommitsBetweenListings = 8, kBlocksListedInACommit = 1000;
constexpr size_t kMostRemembered = 1 << 16;

void sort_by_age(std::vector<const Block*>& blocks) { std::ranges::sort(blocks, {}, &Block::number); }

}  // namespace

uint32_t Kinds::number_of(const Label& label) {
  const auto [entry, is_new] = numbers_.try_emplace(label, labels_.size());
  if (is_new) labels_.push_back(label);
  return entry->second;
}

// Gradients and inputs are made anew in each step, so those at the peak may never have met a census.
void Kinds::learn(const Census& census) {
  has_census_ = true;
  for (Peak& peak : peaks_) peak.changed = peak.bytes > 0;
  if (std::max(module_names_.size(), by_site_and_size_.size()) > kMostRemembered) {
    module_names_.clear();
    by_site_and_size_.clear();
  }
  for (const auto& [module, name] : census.module_names) module_names_[module] = name;
  std::vector<const Block*> recurring;
  BytesBySite labelled;
  for (const auto& [address, block] : tensors_.all()) {
    const Kind kind = labels_[block.label].kind;
    if (kind == Kind::kGradients || kind == Kind::kInputs) recurring.push_back(&block);
    if (block.label) labelled[{block.site, kind}] += block.bytes;
  }
  for (const auto& [key, bytes] : labelled)
    set(key, &trace::SiteKind::most_bytes, std::max(bytes, site_kinds_[key].most_bytes));
  sort_by_age(recurring);
  for (const Block* block : recurring) by_site_and_size_[{block->site, block->bytes}].clear();
  for (const Block* block : recurring) by_site_and_size_[{block->site, block->bytes}].push_back(block->label);
}

void Kinds::set(SiteAndKind key, int64_t trace::SiteKind::* column, int64_t bytes) {
  trace::SiteKind& row = site_kinds_[key];
  std::tie(row.site, row.kind) = key;
  if (std::exchange(row.*column, bytes) != bytes) unwritten_.insert(key);
}

void Kinds::note_allocation(int device, int64_t live_bytes, const trace::Progress& progress) {
  if (device >= std::ssize(peaks_)) [[unlikely]]
    peaks_.resize(device + 1);
  Peak& peak = peaks_[device];
  if (live_bytes <= peak.bytes) [[likely]]
    return;
  peak.bytes = live_bytes;
  peak.progress = progress;
  peak.released.clear();
  peak.changed = true;
}

void Kinds::note_release(int device, const Block& block) {
  Peak& peak = peaks_[device];
  if (block.number <= peak.progress.allocations) [[unlikely]]
    peak.released.push_back(block);
}

Label Kinds::guess(const Block& block, const trace::Progress& moment) const {
  const Stage stage = accounts_.site(block.site).stage;
  if (stage == Stage::kGather) return {Kind::kParameters, "gathered from all ranks"};
  if (stage == Stage::kOptimizer) return {Kind::kOptimizer};
  // What outlives its pass is a result, unless a graph still waits for backward.
  const bool is_current = static_cast<uint32_t>(moment.passes) - block.passes <= 1 ||
                          (!block.no_grad && static_cast<uint32_t>(moment.backwards) == block.backwards);
  const auto name = module_names_.find(block.module);
  return {block.is_activation && is_current ? Kind::kActivations : Kind::kOther,
          name == module_names_.end() ? std::nullopt : std::optional(name->second)};
}

Kinds::BytesBySite Kinds::list(int64_t failure, int device, const trace::Progress& moment,
                               const std::vector<Block>& released, std::vector<trace::KindShare>& out) const {
  if (!has_census_) return {};
  std::vector<const Block*> blocks;
  blocks.reserve(released.size());
  for (const Block& block : released) blocks.push_back(&block);
  for (const auto& [address, block] : tensors_.all()) {
    if (block.number <= moment.allocations && accounts_.site(block.site).device == device)
      blocks.push_back(&block);
  }
  sort_by_age(blocks);
  std::map<Label, int64_t> sums;
  BytesBySite by_site;
  std::map<std::pair<int64_t, int64_t>, size_t> dealt;
  for (const Block* block : blocks) {
    uint32_t label = block->label;
    if (const auto seen = by_site_and_size_.find({block->site, block->bytes});
        seen != by_site_and_size_.end()) {
      const size_t index = dealt[seen->first]++;
      if (!label && index < seen->second.size()) label = seen->second[index];
    }
    const auto sum = sums.try_emplace(label ? labels_[label] : guess(*block, moment)).first;
    sum->second += block->bytes;
    by_site[{block->site, sum->first.kind}] += block->bytes;
  }
  int64_t position = 0;
  for (const auto& [label, bytes] : sums) {
    out.push_back(
        {failure, device, position++, label.kind, label.module, label.dtype, label.trainable, bytes});
  }
  return by_site;
}

void Kinds::list_now(const trace::Failure& failure, std::vector<trace::KindShare>& out) const {
  list(failure.id, failure.device, failure.progress, {}, out);
}

void Kinds::take_changes(bool exact, trace::Rows& out) {
  if (--commits_to_wait_ > 0 && !exact) return;
  commits_to_wait_ = std::max(kCommitsBetweenListings, tensors_.size() / kBlocksListedInACommit);
  for (int device = 0; device < std::ssize(peaks_); ++device) {
    Peak& peak = peaks_[device];
    if (!std::exchange(peak.changed, false)) continue;
    BytesBySite at_peak = list(trace::kNoFailure, device, peak.progress, peak.released, out.kinds);
    for (const auto& [key, row] : site_kinds_) {
      if (row.bytes_at_peak && accounts_.site(row.site).device == device) at_peak.try_emplace(key, 0);
    }
    for (const auto& [key, bytes] : at_peak) set(key, &trace::SiteKind::bytes_at_peak, bytes);
  }
  for (const SiteAndKind& key : std::exchange(unwritten_, {})) out.site_kinds.push_back(site_kinds_[key]);
}

}  // namespace gpumemtrace::fold
