// Says what the tensors were for, at each device's peak and at a failure.
//
// A census labels the blocks that are live. The rest are told by what a census found at their site and size,
// or else by the stage that made them.
#pragma once
#include <map>
#include <set>

#include "preload/fold/accounts.h"
#include "preload/fold/blocks.h"
#include "preload/fold/census.h"

namespace gpumemtrace::fold {

class Kinds {
 public:
  Kinds(const Blocks& tensors, const Accounts& accounts) : tensors_(tensors), accounts_(accounts) {}

  uint32_t number_of(const Label& label);
  // After the census's labels are on the blocks.
  void learn(const Census& census);

  void note_allocation(int device, int64_t live_bytes, const trace::Progress& progress);
  void note_release(int device, const Block& block);

  void list_now(const trace::Failure& failure, std::vector<trace::KindShare>& out) const;
  // It visits every live block, so unless `exact` it waits for the more commits, the more blocks there are.
  void take_changes(bool exact, trace::Rows& out);

 private:
  struct Peak {
    int64_t bytes = 0;
    trace::Progress progress;
    std::vector<Block> released;  // live at the peak, and freed since
    bool changed = false;
  };

  using SiteAndKind = std::pair<int64_t, trace::Kind>;
  using BytesBySite = std::map<SiteAndKind, int64_t>;

  BytesBySite list(int64_t failure, int device, const trace::Progress& moment,
                   const std::vector<Block>& released, std::vector<trace::KindShare>& out) const;
  void set(SiteAndKind key, int64_t trace::SiteKind::* column, int64_t bytes);
  Label guess(const Block& block, const trace::Progress& moment) const;

  const Blocks& tensors_;
  const Accounts& accounts_;
  std::vector<Peak> peaks_;  // by device
  std::map<Label, uint32_t> numbers_;
  std::vector<Label> labels_{1};
  std::map<std::pair<int64_t, int64_t>, std::vector<uint32_t>> by_site_and_size_;
  std::unordered_map<const void*, std::string> module_names_;
  std::map<SiteAndKind, trace::SiteKind> site_kinds_;
  std::set<SiteAndKind> unwritten_;
  bool has_census_ = false;
  int64_t commits_to_wait_ = 0;
};

}  // namespace gpumemtrace::fold
