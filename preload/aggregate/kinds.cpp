#include "preload/aggregate/kinds.h"

#include <algorithm>
#include <utility>

namespace gpumemtrace::aggregate {
namespace {

using trace::Kind;
using trace::Stage;

constexpr size_t kMostRemembered = 1 << 16;

void sort_by_age(std::vector<const Block*>& blocks) { std::ranges::sort(blocks, {}, &Block::number); }

}  // namespace

uint32_t Kinds::number_of(const Label& label) {
  const auto [entry, is_new] = numbers_.try_emplace(label, labels_.size());
  if (is_new) labels_.push_back(label);
  return entry->second;
}

// Gradients and inputs are made anew in each step, so those at the peak may never have met an inventory.
void Kinds::learn() {
  has_inventory_ = true;
  if (by_site_and_size_.size() > kMostRemembered) by_site_and_size_.clear();
  std::vector<const Block*> recurring;
  BytesBySite labelled;
  for (const auto& [address, block] : tensors_.all()) {
    const Kind kind = labels_[block.label].kind;
    if (kind == Kind::kGradients || kind == Kind::kInputs) recurring.push_back(&block);
    if (kind == Kind::kKvCache) kv_cache_sites_.insert(block.site);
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

Label Kinds::label_of(const Block& block, const trace::Progress& moment) const {
  if (block.label) return labels_[block.label];
  if (block.no_grad && kv_cache_sites_.contains(block.site)) return {Kind::kKvCache};
  const Stage stage = accounts_.site(block.site).stage;
  if (stage == Stage::kGather) return {Kind::kParameters, "gathered from all ranks"};
  if (stage == Stage::kOptimizer) return {Kind::kOptimizer};
  // What outlives its pass is a result, unless a graph still waits for backward.
  const bool is_current = static_cast<uint32_t>(moment.passes) - block.passes <= 1 ||
                          (!block.no_grad && static_cast<uint32_t>(moment.backwards) == block.backwards);
  const trace::Module* module = modules_.find(block.module);
  return {block.is_activation && is_current ? Kind::kActivations : Kind::kOther,
          module ? std::optional(module->name) : std::nullopt};
}

Kinds::BytesBySite Kinds::list(int64_t failure, int device, const trace::Progress& moment,
                               std::vector<const Block*> blocks, std::vector<trace::KindShare>& out) const {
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
    const auto sum = sums.try_emplace(label ? labels_[label] : label_of(*block, moment)).first;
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
  if (!has_inventory_) return;
  std::vector<const Block*> blocks;
  for (const auto& [address, block] : tensors_.all()) {
    if (block.number <= failure.progress.allocations && accounts_.site(block.site).device == failure.device)
      blocks.push_back(&block);
  }
  list(failure.id, failure.device, failure.progress, std::move(blocks), out);
}

void Kinds::list_peak(const Peaks& peaks, int device, std::vector<trace::KindShare>& out) {
  if (!has_inventory_) return;
  std::vector<const Block*> blocks;
  for (const Blocks::Entry* entry : peaks.blocks(device)) blocks.push_back(&entry->second);
  BytesBySite at_peak = list(trace::kNoFailure, device, peaks.moment(device), std::move(blocks), out);
  for (const auto& [key, row] : site_kinds_) {
    if (row.bytes_at_peak && accounts_.site(row.site).device == device) at_peak.try_emplace(key, 0);
  }
  for (const auto& [key, bytes] : at_peak) set(key, &trace::SiteKind::bytes_at_peak, bytes);
}

void Kinds::take_changes(trace::Rows& out) {
  for (const SiteAndKind& key : std::exchange(unwritten_, {})) out.site_kinds.push_back(site_kinds_[key]);
}

}  // namespace gpumemtrace::aggregate
