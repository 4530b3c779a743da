// The sites of one history on a page. Those that never hold much are pooled, each with the others of its
// line, so that the figures by line stay exact.
#pragma once
#include <set>

#include "analyzer/output/page/stack_table.h"

namespace gpumemtrace::analyzer {

class SiteList {
 public:
  // By place in the list: bytes and blocks.
  using Amounts = std::map<int64_t, std::pair<int64_t, int64_t>>;

  // Only the `listed` sites get a stack.
  SiteList(const trace::Trace& trace, std::set<const trace::Site*> listed)
      : trace_(&trace), listed_(std::move(listed)) {}

  int64_t place_of(const trace::Site& site);
  Amounts amounts_of(const std::vector<Share>& shares);

  Json json(StackTable& stacks) const;

 private:
  struct Entry {
    const trace::Site* site;  // null for a pool
    const trace::Frame *location, *inside;
    std::string_view phase, group;
    auto operator<=>(const Entry&) const = default;
  };
  Entry entry_of(const trace::Site& site) const;

  const trace::Trace* trace_;
  std::set<const trace::Site*> listed_;
  std::map<const trace::Site*, int64_t> by_site_;
  std::map<Entry, int64_t> by_entry_;
  std::vector<Entry> entries_;
};

}  // namespace gpumemtrace::analyzer
