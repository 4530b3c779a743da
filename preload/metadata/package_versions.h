// Finds the installed packages around a job's frames, while the job's machine is at hand.
#pragma once
#include <filesystem>
#include <map>

#include "trace/rows.h"

namespace gpumemtrace::recorder {

class PackageVersions {
 public:
  // Gives new Python frames their versions, and adds the rows of `packages` that the frames bring or change.
  void add_to(trace::Rows& changes);

 private:
  struct Distribution {
    std::filesystem::path metadata;
    trace::Package row;
  };
  using Distributions = std::vector<Distribution>;

  static Distributions list(const std::string& folder);
  static Distribution* find_owner(Distributions& distributions, std::string_view installed);

  std::map<std::string, Distributions> by_folder_;
  std::map<std::string, Distribution*> owners_;  // by Python package, or by native module
};

}  // namespace gpumemtrace::recorder
