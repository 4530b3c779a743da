// Chooses the blocks whose holders are worth a search, and keeps what the search found.
//
// It draws no conclusion: a site is suspected again whenever what it keeps has doubled.
#pragma once
#include <map>

#include "preload/aggregate/accounts.h"
#include "preload/aggregate/blocks.h"
#include "preload/aggregate/inventory.h"

namespace gpumemtrace::aggregate {

// Why the agent stops the job. The last comes with no search.
enum class Occasion { kGrowth, kSteadyState, kFailure, kExit, kInventory };

struct WantedBlock {
  uint64_t address;
  int64_t bytes;
  bool is_pinned;
  // Not worth a search of the whole heap: the newest of a growing site, which no variable may have yet, and
  // at a failure all that is not suspected.
  bool is_optional;
};

class Suspects {
 public:
  Suspects(const Blocks& tensors, const Blocks& pinned, const Accounts& accounts)
      : tensors_(tensors), pinned_(pinned), accounts_(accounts) {}

  // For each allocation. Returns whether the site has become a suspect.
  bool has_doubled(const trace::Site& site, const SiteHistory& history);
  // Likewise. What was searched for while one statement was building it has its real holder by now.
  bool has_settled(const trace::Progress& progress) {
    if (progress.passes < settles_at_) [[likely]]
      return false;
    settles_at_ = INT64_MAX;
    return has_doubled_ = true;
  }
  bool has_any(const trace::Progress& progress) const;

  // None if there is no suspect. Whatever comes of it, these count as searched.
  std::vector<WantedBlock> choose(Occasion occasion, const trace::Progress& progress);

  void add(const std::vector<HeldBlock>& found);
  void take_changes(trace::Rows& out);

 private:
  struct Searched {
    int64_t kept_bytes = 0, wanted_bytes = 0, explained_bytes = 0;
    bool is_wanted = false, as_idle = false, is_bounded = false, has_several_holders = false,
         was_being_built = false;
  };
  bool is_growing(int64_t site) const;
  std::vector<int64_t> large_sites(Occasion occasion, const trace::Progress& progress);

  const Blocks &tensors_, &pinned_;
  const Accounts& accounts_;
  std::unordered_map<int64_t, Searched> searched_;
  std::map<int64_t, std::vector<trace::Holder>> new_holders_;  // by site
  std::map<int64_t, int64_t> new_bounds_;
  bool has_doubled_ = false;
  int64_t next_search_at_ = 0;      // among the allocations
  int64_t settles_at_ = INT64_MAX;  // among the forward passes
  size_t sites_with_several_holders_ = 0;
};

}  // namespace gpumemtrace::aggregate
