// Chooses the blocks whose holders are worth a search, and keeps what the search found.
//
// It draws no conclusion: a site is searched again whenever what it keeps has doubled.
#pragma once
#include "preload/fold/accounts.h"
#include "preload/fold/blocks.h"
#include "preload/fold/census.h"

namespace gpumemtrace::fold {

// kPutOff asks for all that has grown, after a search that was left unfinished.
enum class Occasion { kGrowth, kSteadyState, kFailure, kPutOff };

struct WantedBlock {
  uint64_t address;
  int64_t bytes;
};

class Suspects {
 public:
  Suspects(const Blocks& tensors, const Blocks& pinned, const Accounts& accounts)
      : tensors_(tensors), pinned_(pinned), accounts_(accounts) {}

  bool has_doubled(const trace::Site& site, const SiteHistory& history) const;

  // None if no search is due. Whatever comes of it, these count as searched.
  std::vector<WantedBlock> choose(Occasion occasion, const trace::Progress& progress);

  void add(const std::vector<HeldBlock>& found);
  void take_changes(std::vector<trace::Holder>& out);

 private:
  struct Searched {
    int64_t kept_bytes = 0, wanted_bytes = 0, explained_bytes = 0;
    bool as_idle = false;
  };
  bool is_growing(int64_t site) const;
  std::vector<int64_t> large_sites(Occasion occasion, const trace::Progress& progress);

  const Blocks &tensors_, &pinned_;
  const Accounts& accounts_;
  std::unordered_map<int64_t, Searched> searched_;
  std::vector<trace::Holder> new_holders_;
};

}  // namespace gpumemtrace::fold
