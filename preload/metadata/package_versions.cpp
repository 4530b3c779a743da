#include "preload/metadata/package_versions.h"

#include <algorithm>
#include <fstream>
#include <utility>

#include "trace/installed_path.h"

namespace gpumemtrace::recorder {
namespace {

namespace fs = std::filesystem;

bool lists(const fs::path& metadata, std::string_view file) {
  std::ifstream record(metadata / "RECORD");
  for (std::string line; std::getline(record, line);) {
    if (line.starts_with(file)) return true;
  }
  return false;
}

// Installers spell one name in several ways.
std::string normalised(std::string_view name) {
  std::string plain(name);
  for (char& letter : plain) {
    if (letter == '_' || letter == '.') letter = '-';
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return plain;
}

}  // namespace

// Installers leave NAME-VERSION.dist-info, or NAME-VERSION[-py3.N].egg-info.
PackageVersions::Distributions PackageVersions::list(const std::string& folder) {
  Distributions distributions;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (path.extension() != ".dist-info" && path.extension() != ".egg-info") continue;
    const std::string stem = path.stem(), release = stem.substr(0, stem.find("-py3."));
    if (const size_t dash = release.rfind('-'); dash != std::string::npos)
      distributions.push_back(
          {path, {folder, normalised(release.substr(0, dash)), release.substr(dash + 1)}});
  }
  return distributions;
}

// It mostly has the package's name. If not, RECORD lists its files, and similar names are read first.
PackageVersions::Distribution* PackageVersions::find_owner(Distributions& distributions,
                                                           std::string_view installed) {
  const std::string package = normalised(trace::package_of(installed));
  std::multimap<ptrdiff_t, Distribution*, std::greater<>> by_likeness;
  for (Distribution& distribution : distributions) {
    if (distribution.row.name == package) return &distribution;
    by_likeness.emplace(std::ranges::mismatch(package, distribution.row.name).in1 - package.begin(),
                        &distribution);
  }
  for (const auto& [likeness, distribution] : by_likeness) {
    if (lists(distribution->metadata, installed)) return distribution;
  }
  return nullptr;
}

void PackageVersions::add_to(trace::Rows& changes) {
  for (trace::Frame& frame : changes.frames) {
    // A library finds its neighbours by paths such as torch/lib/../../nvidia.
    const std::string file = fs::path(frame.file).lexically_normal();
    const auto installed = trace::installed_path(file);
    if (!installed) continue;
    const std::string folder = file.substr(0, file.size() - installed->size());
    const auto [listed, is_new_folder] = by_folder_.try_emplace(folder);
    if (is_new_folder) {
      listed->second = list(folder);
      for (const Distribution& distribution : listed->second) changes.packages.push_back(distribution.row);
    }
    const bool is_python = file.ends_with(".py");
    const auto [known, is_new] =
        owners_.try_emplace(is_python ? folder + std::string(trace::package_of(*installed)) : file);
    Distribution*& owner = known->second;
    if (is_new) owner = find_owner(listed->second, *installed);
    if (!owner) continue;
    if (is_python) frame.version = owner->row.version;
    if (!std::exchange(owner->row.on_stacks, true)) changes.packages.push_back(owner->row);
  }
}

}  // namespace gpumemtrace::recorder
