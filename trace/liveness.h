// Tells whether a trace is being written, also from another host and where the mount has no locks.
#pragma once
#include <filesystem>

#include "trace/rows.h"

namespace gpumemtrace::trace {

std::optional<std::string> this_boot_id();

// False on Lustre without `flock`, and on NFS without its lock daemon. Like the next two, it closes a
// descriptor of the file, which drops SQLite's locks: call it while this process has no transaction there.
bool has_locks(const std::filesystem::path& path);

// Throws if the file cannot be opened.
bool has_live_writer(const std::filesystem::path& path);

// SQLite's count, which a commit raises before it changes any other page.
uint32_t count_commits(const std::filesystem::path& path);

// For a trace that has neither an end nor a lock. A mount can keep each host's locks to itself, so then only
// a recent commit shows that the process lives.
bool is_written_unseen(const std::filesystem::path& path, const Process& process);

}  // namespace gpumemtrace::trace
