#include "simulator/checkpoints/store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <optional>

#include "simulator/checkpoints/layout.h"

namespace simulator::checkpoints {
namespace {

// Null until this library's turn to start: an allocator that is starting up reads files, and the hooks
// allocate.
const fs::path* stored_files;
thread_local int unhooked_depth __attribute__((tls_model("initial-exec")));

__attribute__((constructor)) void find_store() {
  const char* store = getenv(kStoreVariable);
  if (store && *store == '/') stored_files = new fs::path(fs::path(store) / kFiles);
}

size_t key_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes.substr(0, kHeadBytes)); }

// An inode's number is soon used again, but not with the same time of birth.
std::optional<size_t> key_of(int folder, const char* name) {
  constexpr int kFlags = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;
  struct stat file{};
  if (fstatat(folder, name, &file, kFlags) != 0) return std::nullopt;
  struct statx more{};
  statx(folder, name, kFlags, STATX_BTIME, &more);
  const uint64_t identity[] = {file.st_dev, file.st_ino, static_cast<uint64_t>(more.stx_btime.tv_sec),
                               more.stx_btime.tv_nsec};
  return key_of({reinterpret_cast<const char*>(identity), sizeof identity});
}

// The keys are hashes of files and of checkpoints' first bytes. They are spread over lists that stay short.
std::string list_of(size_t key) { return "keys-" + std::to_string(key % 256); }

void add_key(size_t key) {
  append_to_list(list_of(key).c_str(), {reinterpret_cast<const char*>(&key), sizeof key});
}

bool has_key(size_t key) {
  const int file = open((stored_files->parent_path() / list_of(key)).c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  std::array<size_t, 512> keys{};
  bool is_found = false;
  for (ssize_t size = 0; !is_found && (size = read(file, keys.data(), sizeof keys)) > 0;)
    is_found = std::count(keys.begin(), keys.begin() + size / sizeof key, key) > 0;
  close(file);
  return is_found;
}

}  // namespace

Unhooked::Unhooked() : error_(errno) { ++unhooked_depth; }

Unhooked::~Unhooked() {
  --unhooked_depth;
  errno = error_;
}

bool is_hooked() { return stored_files && unhooked_depth == 0; }

bool has_redirected_anything() {
  static std::atomic<bool> has;
  const Unhooked unhooked;
  if (!has && access(stored_files->c_str(), F_OK) == 0) has = true;
  return has;
}

void fail(int error) { throw std::system_error(error, std::generic_category()); }

long check(long result) {
  if (result < 0) fail(errno);
  return result;
}

fs::path stored_path(const fs::path& path) { return stored_files->native() + path.native(); }

bool is_stored(const fs::path& path) { return path.native().starts_with(stored_files->native() + '/'); }

fs::path visible_path(const fs::path& path) {
  return is_stored(path) ? fs::path(path.native().substr(stored_files->native().size())) : path;
}

fs::path path_of(int descriptor) {
  std::error_code ignored;
  if (descriptor == AT_FDCWD) return fs::current_path(ignored);
  const fs::path path = fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
  return path.is_absolute() && !path.native().ends_with(" (deleted)") ? path : fs::path();
}

std::vector<int> open_descriptors() {
  std::vector<int> descriptors;
  std::error_code ignored;
  for (const fs::path& link : fs::directory_iterator("/proc/self/fd", ignored))
    descriptors.push_back(std::stoi(link.filename()));
  return descriptors;
}

// A failure leaves a file guarded that need not be, or a folder behind, so it is not the job's concern.
void append_to_list(const char* list, std::string_view bytes) {
  const fs::path path = stored_files->parent_path() / list;
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (file < 0) return;
  std::ignore = write(file, bytes.data(), bytes.size());
  close(file);
}

void note_own(int folder, const char* name) {
  if (const auto key = key_of(folder, name)) add_key(*key);
}

bool is_own(const fs::path& path) {
  const auto key = key_of(AT_FDCWD, path.c_str());
  return key && has_key(*key) && !has_key(~*key);
}

void note_rewritten(const fs::path& path) {
  if (const auto key = key_of(AT_FDCWD, path.c_str())) add_key(~*key);
}

bool is_rewritten(const fs::path& path) {
  const auto key = key_of(AT_FDCWD, path.c_str());
  return key && has_key(~*key);
}

fs::path backup_path(const fs::path& path) {
  const auto key = path.empty() ? std::nullopt : key_of(AT_FDCWD, path.c_str());
  return key ? stored_files->parent_path() / ("backup-" + std::to_string(*key)) : fs::path();
}

void note_made_up(std::string_view bytes) { add_key(key_of(bytes)); }

bool is_made_up(std::string_view bytes) { return has_key(key_of(bytes)); }

}  // namespace simulator::checkpoints
