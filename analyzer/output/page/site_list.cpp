#include "analyzer/output/page/site_list.h"

namespace gpumemtrace::analyzer {

SiteList::Entry SiteList::entry_of(const trace::Site& site) const {
  if (is_explained_by_tensors(*trace_, site))
    return {nullptr, nullptr, nullptr, "", "PyTorch's tensors and cache"};
  const auto [location, inside] = origin_of(*trace_, site);
  const std::string_view phase = trace_->phases.empty() ? "" : name_of(trace_->category(site.phase));
  if (listed_.contains(&site)) return {&site, location, inside, phase, ""};
  return {nullptr, location, location ? nullptr : inside, phase, "smaller stacks"};
}

int64_t SiteList::place_of(const trace::Site& site) {
  const auto [known, is_new] = by_site_.try_emplace(&site);
  if (!is_new) return known->second;
  const auto [entry, is_unlisted] = by_entry_.try_emplace(entry_of(site), entries_.size());
  if (is_unlisted) entries_.push_back(entry->first);
  return known->second = entry->second;
}

SiteList::Amounts SiteList::amounts_of(const std::vector<Share>& shares) {
  Amounts amounts;
  for (const Share& share : shares) {
    if (share.bytes == 0) continue;
    auto& [bytes, blocks] = amounts[place_of(*share.site)];
    bytes += share.bytes;
    blocks += share.blocks;
  }
  return amounts;
}

Json SiteList::json(StackTable& stacks) const {
  const auto unless_empty = [](std::string_view text) { return text.empty() ? Json() : Json(text); };
  return array_of(entries_, [&](const Entry& entry) {
    return Json{{"stack", entry.site ? stacks.add_stack(*trace_, *entry.site) : StackTable::kNone},
                {"location", stacks.add_frame(entry.location)},
                {"inside", stacks.add_frame(entry.inside)},
                {"phase", unless_empty(entry.phase)},
                {"group", unless_empty(entry.group)}};
  });
}

}  // namespace gpumemtrace::analyzer
