// Tells which lines of two runs are the same line. Native code is matched as finely as both runs allow.
#pragma once
#include <list>
#include <set>
#include <unordered_map>

#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

using Identities = std::set<std::string>;

class LineMatching {
 public:
  LineMatching(const Summary& old_run, const Summary& new_run);

  // Equal for the same line in either run. The frame may be null.
  std::string identity_of(const trace::Frame* frame) const;
  Identities identities_of(const Finding& finding) const;

  // The line itself or, where it is matched only as a part of its function or module, a line that names that.
  const Line* shown_for(const Line* line);

 private:
  enum class Grain { kText, kPosition, kFunction, kModule };

  // What one trace knows of a module.
  struct Build {
    std::string id;
    bool has_functions = false, has_lines = false;
    auto operator<=>(const Build&) const = default;
  };

  struct Whole {
    trace::Frame frame;
    Line line{};
  };

  void learn(const trace::Trace& trace);
  Grain grain_of(const trace::Frame& frame) const;

  std::unordered_map<const trace::Frame*, size_t> python_lines_;
  std::map<std::string, std::set<Build>> builds_;
  std::set<std::string> lacking_text_;  // functions
  std::list<Whole> wholes_;
};

}  // namespace gpumemtrace::analyzer
