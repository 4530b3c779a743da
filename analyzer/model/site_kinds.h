// Tells what a site's tensors were for at any moment. Kinds are listed only at the peak, so at other moments
// a site's bytes go first to what an inventory has found there, and the rest to what its stage makes.
#pragma once
#include <map>

#include "analyzer/model/breakdown.h"
#include "analyzer/model/lines.h"

namespace gpumemtrace::analyzer {

class SiteKinds {
 public:
  using Bytes = std::array<int64_t, kKinds.size()>;  // by the kind's number

  explicit SiteKinds(const trace::Trace& trace);

  Bytes split(const std::vector<Share>& shares) const;

 private:
  struct Known {
    Bytes at_peak{}, most{};
  };
  void add(const Share& share, Bytes& sums) const;

  const trace::Trace& trace_;
  std::map<int64_t, Known> by_site_;
};

}  // namespace gpumemtrace::analyzer
