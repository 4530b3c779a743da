// Says what the tensors were for, at each device's peak and at a failure.
//
// An inventory labels the blocks that are live. The rest are told by what an inventory found at their site
// and size, or else by the stage that made them.
#pragma once
#include <map>
#include <set>

#include "preload/aggregate/modules.h"
#include "preload/aggregate/peaks.h"

namespace gpumemtrace::aggregate {

class Kinds {
 public:
  Kinds(const Blocks& tensors, const Accounts& accounts, const Modules& modules)
      : tensors_(tensors), accounts_(accounts), modules_(modules) {}

  uint32_t number_of(const Label& label);
  // After the inventory's labels are on the blocks.
  void learn();
  bool has_inventory() const { return has_inventory_; }

  Label label_of(const Block& block, const trace::Progress& moment) const;

  void list_now(const trace::Failure& failure, std::vector<trace::KindShare>& out) const;
  void list_peak(const Peaks& peaks, int device, std::vector<trace::KindShare>& out);
  void take_changes(trace::Rows& out);

 private:
  using SiteAndKind = std::pair<int64_t, trace::Kind>;
  using BytesBySite = std::map<SiteAndKind, int64_t>;

  BytesBySite list(int64_t failure, int device, const trace::Progress& moment,
                   std::vector<const Block*> blocks, std::vector<trace::KindShare>& out) const;
  void set(SiteAndKind key, int64_t trace::SiteKind::* column, int64_t bytes);

  const Blocks& tensors_;
  const Accounts& accounts_;
  const Modules& modules_;
  std::map<Label, uint32_t> numbers_;
  std::vector<Label> labels_{1};
  std::map<std::pair<int64_t, int64_t>, std::vector<uint32_t>> by_site_and_size_;
  std::set<int64_t> kv_cache_sites_;  // whose blocks are replaced for each token
  std::map<SiteAndKind, trace::SiteKind> site_kinds_;
  std::set<SiteAndKind> unwritten_;
  bool has_inventory_ = false;
};

}  // namespace gpumemtrace::aggregate
