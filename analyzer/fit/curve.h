// Where the peak, as a function of the value, meets the card's limit.
#pragma once
#include "analyzer/fit/search.h"

namespace gpumemtrace::analyzer {

struct Crossing {
  double value;          // infinite if the peak has not been seen to rise
  bool is_sure = false;  // or else it assumes a shape that no reading has tested
  double slope = 0;      // in bytes, if it is sure
};

// At least one of the readings must have a usage.
Crossing estimate_crossing(const std::vector<Reading>& readings);

}  // namespace gpumemtrace::analyzer
