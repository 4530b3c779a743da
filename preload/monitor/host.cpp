#include "preload/monitor/host.h"

#include <charconv>
#include <cstdio>
#include <memory>
#include <sstream>

namespace gpumemtrace::monitor {

struct Host::CgroupFiles {
  const char *limit, *usage, *events, *stat_prefix;
};

namespace {

constexpr int64_t kNoLimit = (int64_t{1} << 48) - 1;

// Not a stream, whose descriptor a program that the job starts meanwhile would inherit.
std::string kernel_text(const std::filesystem::path& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fopen(path.c_str(), "re"), fclose);
  std::string text(16384, '\0');
  text.resize(file ? fread(text.data(), 1, text.size(), file.get()) : 0);
  return text;
}

// The number on the line that begins with `key`.
std::optional<int64_t> kernel_number(const std::string& text, const std::string& key = "") {
  const size_t line = ('\n' + text).find('\n' + key);
  const size_t start = line == std::string::npos ? line : text.find_first_not_of(" \t", line + key.size());
  int64_t number = 0;
  if (start == std::string::npos ||
      std::from_chars(&text[start], text.data() + text.size(), number).ec != std::errc() || number < 0)
    return std::nullopt;
  // A container's /proc can be made up, and the reader refuses a trace with an impossible amount.
  return std::min(number, kNoLimit);
}

}  // namespace

Host::Host(std::filesystem::path root) : root_(std::move(root)) {
  static constexpr CgroupFiles kVersion1{"memory.limit_in_bytes", "memory.usage_in_bytes",
                                         "memory.oom_control", "total_"},
      kVersion2{"memory.max", "memory.current", "memory.events", ""};
  std::istringstream groups(kernel_text(root_ / "proc/self/cgroup"));
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    if (controllers.empty()) find_tightest_cgroup(root_ / "sys/fs/cgroup", group, kVersion2);
    if (controllers == "memory") find_tightest_cgroup(root_ / "sys/fs/cgroup/memory", group, kVersion1);
  }
}

// Slurm sets the limit on an ancestor, and a container may see its own group mounted as the root.
void Host::find_tightest_cgroup(const std::filesystem::path& mount, std::filesystem::path group,
                                const CgroupFiles& files) {
  for (group = group.relative_path();; group = group.parent_path()) {
    const auto limit = kernel_number(kernel_text(mount / group / files.limit));
    if (limit && *limit < kNoLimit && *limit <= limit_) {
      limit_ = *limit;
      cgroup_ = mount / group;
      files_ = &files;
    }
    if (group.empty()) return;
  }
}

std::optional<trace::HostMemory> Host::read() const {
  const std::string machine = kernel_text(root_ / "proc/meminfo"),
                    own = kernel_text(root_ / "proc/self/status");
  const auto kib = [](const std::string& text, const char* key) {
    return std::min(kernel_number(text, key).value_or(0) * 1024, kNoLimit / 2);
  };
  if (!kernel_number(machine, "MemAvailable:")) return std::nullopt;
  trace::HostMemory memory{.total_bytes = kib(machine, "MemTotal:") + kib(machine, "SwapTotal:"),
                           .available_bytes = kib(machine, "MemAvailable:") + kib(machine, "SwapFree:"),
                           .resident_bytes = std::max<int64_t>(0, kib(own, "VmRSS:") - kib(own, "RssFile:")),
                           .shared_bytes = kib(machine, "Shmem:")};
  if (!files_) return memory;
  const auto limit = kernel_number(kernel_text(cgroup_ / files_->limit)),
             usage = kernel_number(kernel_text(cgroup_ / files_->usage));
  if (!limit || !usage || *limit == kNoLimit) return memory;
  const std::string stat = kernel_text(cgroup_ / "memory.stat");
  const auto stated = [&](const char* key) {
    return kernel_number(stat, std::string(files_->stat_prefix) + key).value_or(0);
  };
  memory.cgroup_limit_bytes = limit;
  memory.cgroup_used_bytes = std::max<int64_t>(0, *usage - stated("active_file ") - stated("inactive_file "));
  memory.shared_bytes = stated("shmem ");
  memory.oom_kills = kernel_number(kernel_text(cgroup_ / files_->events), "oom_kill ");
  return memory;
}

bool has_only_threads(int count) {
  const std::string own = kernel_text("/proc/self/status");
  return own.find("\nState:\tZ") != std::string::npos && kernel_number(own, "Threads:") == count + 1;
}

}  // namespace gpumemtrace::monitor
