// What this process knows of the store, and what the processes of a run tell each other through it.
#pragma once
#include <filesystem>
#include <string_view>
#include <vector>

namespace simulator::checkpoints {

namespace fs = std::filesystem;

// While one lives, this thread's calls pass through the hooks and reach the real files.
class Unhooked {
 public:
  Unhooked();
  ~Unhooked();
  Unhooked(const Unhooked&) = delete;
  Unhooked& operator=(const Unhooked&) = delete;

 private:
  int error_;
};

bool is_hooked();
bool has_redirected_anything();

// Throws errno if a call of the C library has failed.
long check(long result);
[[noreturn]] void fail(int error);

// Where the store keeps what the job sees at this absolute path, and the reverse.
fs::path stored_path(const fs::path& path);
fs::path visible_path(const fs::path& path);
bool is_stored(const fs::path& path);

// Empty unless it is an open file or folder with a name, or AT_FDCWD.
fs::path path_of(int descriptor);
std::vector<int> open_descriptors();

void append_to_list(const char* list, std::string_view bytes);

// The run may do as it likes with the real files that it made, such as its downloads.
void note_own(int folder, const char* name);
bool is_own(const fs::path& path);

// A file that holds the run's data in an older file's place is not the run's own.
void note_rewritten(const fs::path& path);
bool is_rewritten(const fs::path& path);

// Where the store keeps a copy of what this real file held before. Empty if there is no such file.
fs::path backup_path(const fs::path& path);

// A checkpoint that was saved to memory, or read back, is known again by its first bytes when it is written.
constexpr size_t kHeadBytes = 512;
void note_made_up(std::string_view bytes);
bool is_made_up(std::string_view bytes);

}  // namespace simulator::checkpoints
