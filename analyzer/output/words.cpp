#include "analyzer/output/words.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace gpumemtrace::analyzer {

std::string size_text(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB"};
  double value = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; value >= 1023.5 && unit + 1 < kUnits.size(); ++unit) value /= 1024;
  return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0, kUnits[unit]);
}

std::string change_text(int64_t bytes) {
  return bytes ? fmt::format("{}{}", bytes < 0 ? '-' : '+', size_text(std::abs(bytes))) : "same";
}

std::string count_text(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string device_text(std::optional<int64_t> rank, int device) {
  const std::string name = device == trace::kHost ? "the host" : fmt::format("GPU {}", device);
  return rank ? fmt::format("{} of rank {}", name, *rank) : name;
}

std::string_view name_of(Change change) {
  constexpr std::array kNames{"new", "worse", "same", "better", "gone"};
  return kNames[static_cast<size_t>(change)];
}

std::vector<std::string> regression_reasons(const Diff& diff) {
  std::vector<std::string> reasons;
  reasons.reserve(diff.new_failures.size());
  for (const Slot& slot : diff.new_failures) {
    reasons.push_back(fmt::format("{} now runs out of memory", device_text(slot.rank, slot.device)));
  }
  for (const FindingChange& change : diff.findings) {
    if (!change.is_regression()) continue;
    reasons.push_back(
        fmt::format("a {} leak on {}", name_of(change.change),
                    device_text(diff.new_run.process_of(*change.finding).rank, change.finding->leak.device)));
  }
  for (const PeakChange& peak : diff.peaks) {
    if (!peak.is_regression) continue;
    reasons.push_back(fmt::format("the {} peak on {} rose by {}", name_of(peak.slot.layer),
                                  device_text(peak.slot.rank, peak.slot.device),
                                  size_text(peak.new_bytes.value_or(0) - peak.old_bytes.value_or(0))));
  }
  return reasons;
}

}  // namespace gpumemtrace::analyzer
