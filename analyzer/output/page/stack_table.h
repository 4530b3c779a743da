// The frames and stacks of a page. Ranks run the same code, so each is listed once for all.
#pragma once
#include <map>

#include "analyzer/output/sections/json_parts.h"

namespace gpumemtrace::analyzer {

class StackTable {
 public:
  static constexpr int64_t kNone = -1;

  int64_t add_frame(const trace::Frame* frame);
  // Its Python stack, and the native one beneath that.
  int64_t add_stack(const trace::Trace& trace, const trace::Site& site);

  Json json() const;

 private:
  std::map<const trace::Frame*, int64_t> by_address_;
  std::map<std::string, int64_t> by_text_;
  std::map<std::pair<int64_t, int64_t>, int64_t> nodes_;  // by parent and frame
  Json frames_ = Json::array();
  std::vector<int64_t> node_parents_, node_frames_;
};

}  // namespace gpumemtrace::analyzer
