#include "trace/copy.h"

#include "trace/liveness.h"
#include "trace/temporary_folder.h"

namespace gpumemtrace::trace {
namespace {

namespace fs = std::filesystem;

void copy_journal(const std::string& original, const std::string& copy) {
  // A journal holds each of the trace's pages once at most.
  constexpr uintmax_t kSlack = 16 << 20;
  const fs::path from = original + "-journal", to = copy + "-journal";
  std::error_code error;
  if (const uintmax_t bytes = fs::file_size(from, error);
      !error && bytes > 2 * fs::file_size(original) + kSlack)
    throw Error(
        "the -journal file beside it is far larger than the trace: one of them is damaged or cut short");
  if (fs::copy_file(from, to, error))
    return fs::permissions(to, fs::perms::owner_write, fs::perm_options::add);
  if (error != std::errc::no_such_file_or_directory)
    throw fs::filesystem_error("cannot copy", from, to, error);
}

}  // namespace

std::unique_ptr<UntrustedFile> open_copy(const fs::path& path, Journal journal,
                                         const std::function<bool()>& is_unchanged) {
  const TemporaryFolder folder;
  const fs::path original = fs::canonical(path), copy = folder.path() / "trace";
  // The journal goes first: if it has gone by then, its commit is complete.
  if (journal == Journal::kRollBack) copy_journal(original, copy);
  fs::copy_file(original, copy);
  fs::permissions(copy, fs::perms::owner_write, fs::perm_options::add);
  if (!is_unchanged()) return nullptr;
  return std::make_unique<UntrustedFile>(
      copy, journal == Journal::kRollBack ? Database::Access::kWrite : Database::Access::kUnlocked);
}

// Without a lock that this host can see, the writer does not wait for us.
std::unique_ptr<UntrustedFile> open_rolled_back_copy(const fs::path& path) {
  constexpr int kTries = 20;
  for (int tries = 0; tries < kTries; ++tries) {
    const uint32_t commits = count_commits(path);
    if (auto copy = open_copy(path, Journal::kRollBack, [&] { return count_commits(path) == commits; }))
      return copy;
  }
  throw Error("it changes faster than it can be copied, and its mount does not share locks");
}

}  // namespace gpumemtrace::trace
