#include "preload/metadata/source_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <span>

#include "trace/installed_path.h"

// Null in a program that is not Python.
extern "C" [[gnu::weak]] int Py_IsInitialized();

namespace gpumemtrace::recorder {
namespace {

namespace fs = std::filesystem;
using std::chrono::nanoseconds;

constexpr off_t kLargestSource = 16 << 20;
constexpr size_t kMostKeptBytes = 4 << 20, kMostKeptTexts = 8;

struct Script {
  fs::path path;
  std::string text;
};

// They stay empty if the library is opened late, when any file may have been read already.
constinit nanoseconds time_before_python{};
constinit const Script* main_script = nullptr;

std::optional<std::string> read_source(const char* path, off_t most_bytes) {
  struct stat status{};
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > most_bytes)
    return std::nullopt;
  std::string text(status.st_size, '\0');
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return std::nullopt;
  const bool is_whole = ::read(descriptor, text.data(), text.size()) == status.st_size;
  close(descriptor);
  return is_whole ? std::optional(std::move(text)) : std::nullopt;
}

// People start a job, and edit its script for the next while this one still loads its data.
void note_start(int count, char** words, char**) {
  constexpr off_t kLargestScript = 1 << 20;
  if (Py_IsInitialized && Py_IsInitialized()) return;
  time_before_python = std::chrono::system_clock::now().time_since_epoch();
  if (!Py_IsInitialized) return;
  const std::span all(words, count);
  const auto script = std::ranges::find_if(all, [](std::string_view word) { return word.ends_with(".py"); });
  if (script == all.end()) return;
  const int saved_errno = errno;
  try {
    if (auto text = read_source(*script, kLargestScript)) main_script = new Script{*script, std::move(*text)};
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is then read like any other file
  }
  errno = saved_errno;
}

// glibc passes the command to these. Link-time optimisation would merge a constructor with others, and drop
// it.
[[gnu::section(".init_array"), gnu::used]] void (*on_load_with_command)(int, char**, char**) = note_start;

nanoseconds as_duration(timespec time) {
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

// A server stamps its files by its own clock.
nanoseconds clock_doubt(const fs::path& path) {
  constexpr std::array<int64_t, 5> kLocal{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, TMPFS_MAGIC,
                                          OVERLAYFS_SUPER_MAGIC};
  struct statfs mount{};
  const bool is_local = statfs(path.c_str(), &mount) == 0 && std::ranges::count(kLocal, mount.f_type);
  return std::chrono::hours(is_local ? 0 : 1);
}

// By the ctime, which no program can set. A link or a folder on the way may have been swapped too; a folder
// that only got a new entry has the same mtime.
bool is_older_than_job(const fs::path& file) {
  const nanoseconds limit = time_before_python - clock_doubt(file);
  struct stat status{};
  if (stat(file.c_str(), &status) != 0 || as_duration(status.st_ctim) >= limit) return false;
  for (fs::path path = file; path.has_relative_path(); path = path.parent_path()) {
    if (lstat(path.c_str(), &status) != 0) return false;
    const nanoseconds changed = as_duration(status.st_ctim);
    if (changed >= limit && (!S_ISDIR(status.st_mode) || changed != as_duration(status.st_mtim)))
      return false;
  }
  return true;
}

}  // namespace

fs::path main_script_path() { return main_script ? main_script->path : fs::path(); }

SourceFiles::SourceFiles(fs::path start_folder) : start_folder_(std::move(start_folder)) {
  if (main_script)
    kept_[(start_folder_ / main_script->path).lexically_normal()] = {{main_script->text}, true};
}

SourceFile SourceFiles::read(const std::string& name) {
  const fs::path path = start_folder_ / name, key = path.lexically_normal();
  std::optional<std::string> text = read_source(path.c_str(), kLargestSource);
  const bool has_room = text && kept_bytes_ + text->size() <= kMostKeptBytes;
  // Libraries are large, and rarely edited.
  const bool is_kept = kept_.contains(key) || (has_room && !trace::installed_path(name));
  SourceFile passing;
  SourceFile& file = is_kept ? kept_[key] : passing;
  if (!text || std::ranges::count(file.texts, *text)) return file;
  // A relative name may be from another working folder.
  file.is_certain = file.texts.empty() && name.starts_with('/') && is_older_than_job(path);
  if (file.texts.size() >= (has_room ? kMostKeptTexts : 2)) {
    kept_bytes_ -= file.texts[1].size();
    file.texts.erase(file.texts.begin() + 1);
  }
  if (is_kept) kept_bytes_ += text->size();
  file.texts.push_back(std::move(*text));
  return file;
}

}  // namespace gpumemtrace::recorder
