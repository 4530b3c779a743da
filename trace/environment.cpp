#include "trace/environment.h"

#include <fmt/format.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "trace/named.h"

namespace gpumemtrace {
namespace {

constexpr std::string_view kOwnPrefix = "GPUMEMTRACE_";
constexpr auto kFlagNames =
    trace::names("AGENT", "CUPTI", "FULL", "KERNELS", "LARGE_TRACES", "NATIVE", "NVML", "NVTX", "QUIET");
constexpr auto kOtherNames = trace::names(
    "DEBUG_DIR", "HOLDER_SECONDS", "MANIFEST", "MAX_SIZE", "NVML_SECONDS", "OUTPUT", "SIM_CAPABILITY",
    "SIM_CAPACITY", "SIM_CHECKPOINTS", "SIM_CONTEXT", "SIM_COPY_LIMIT", "SIM_DEVICES", "SIM_GREEN_CONTEXT",
    "SIM_HEADROOM", "SIM_HIDDEN", "SIM_KERNEL", "SIM_LEDGER", "SIM_LOG", "SIM_MODULE", "SIM_MULTIPROCESSORS",
    "SIM_NAME", "SIM_NCCL_SECONDS", "SIM_NO_WEIGHTS", "SIM_NVML_ENTRY", "SIM_PIDS", "SIM_RANK", "SIM_STALLS",
    "SIM_STEPS", "SIM_STREAM", "SIM_WORLD_SIZE");
constexpr std::array kNo{"0", "no", "off", "false"}, kYes{"1", "yes", "on", "true"};

bool is_one_of(const std::string& value, const auto& words) {
  return std::ranges::any_of(words, [&](const char* word) { return strcasecmp(value.c_str(), word) == 0; });
}

// The letters that only one of the two has, in whatever order.
size_t count_odd_letters(std::string_view typed, std::string_view known) {
  std::string missing(known);
  size_t extra = 0;
  for (const unsigned char letter : typed) {
    const size_t at = missing.find(static_cast<char>(toupper(letter)));
    at == std::string::npos ? void(++extra) : void(missing.erase(at, 1));
  }
  return extra + missing.size();
}

std::string suggestion_for(std::string_view typed) {
  std::vector<std::string_view> known(kFlagNames.begin(), kFlagNames.end());
  known.insert(known.end(), kOtherNames.begin(), kOtherNames.end());
  const auto distance = [&](std::string_view name) { return count_odd_letters(typed, name); };
  const std::string_view nearest = std::ranges::min(known, {}, distance);
  return distance(nearest) <= 3 ? fmt::format("; did you mean {}{}?", kOwnPrefix, nearest) : "";
}

}  // namespace

bool flag(const char* name, bool unless_given) {
  const std::string value = variable(name);
  return value.empty() ? unless_given : !is_one_of(value, kNo);
}

std::vector<std::string> find_mistyped_variables() {
  std::vector<std::string> warnings;
  for (char** entry = environ; entry && *entry; ++entry) {
    if (strncasecmp(*entry, kOwnPrefix.data(), kOwnPrefix.size()) != 0) continue;
    const std::string name(*entry, strcspn(*entry, "=")), value = variable(name.c_str());
    const std::string_view ending = std::string_view(name).substr(kOwnPrefix.size());
    const bool is_flag = std::ranges::count(kFlagNames, ending) > 0;
    if (!name.starts_with(kOwnPrefix) || (!is_flag && std::ranges::count(kOtherNames, ending) == 0)) {
      warnings.push_back(fmt::format("{:.80} is not one of our variables, so it is ignored{}", name,
                                     suggestion_for(ending)));
    } else if (is_flag && !value.empty() && !is_one_of(value, kNo) && !is_one_of(value, kYes)) {
      warnings.push_back(name + " is neither 1 nor 0, so it counts as 1");
    }
  }
  return warnings;
}

}  // namespace gpumemtrace
