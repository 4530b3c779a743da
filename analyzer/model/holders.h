// Adds up what keeps some sites' blocks alive.
#pragma once
#include "analyzer/model/lines.h"

namespace gpumemtrace::analyzer {

// The figures are those of the search, which may have been made before the growth ended.
struct Holder {
  std::string path{};
  std::vector<std::string> traits{};
  int64_t bytes = 0, blocks = 0, visible_bytes = 0;

  bool has(std::string_view trait) const { return std::ranges::find(traits, trait) != traits.end(); }
  bool is_reachable() const {
    return !has("garbage") && !has("native") && !has("native-cycle") && !has("temporary");
  }
  bool is_notebooks() const { return has("cell-output") || has("last-error"); }
  // The variable that the path begins with, or why there is none.
  std::string root() const;
};

constexpr const char* kNotebookAdvice = "have IPython let go of it: %gpumemtrace release";

// Largest first.
std::vector<Holder> holders_of(const trace::Trace& trace, const std::vector<Share>& shares);

}  // namespace gpumemtrace::analyzer
