// Marks a file for as long as a commit has written only part of its pages. After a kill, the journal puts
// back a header without the mark. So a file that is at rest and has it is torn, and has lost its journal.
#pragma once
#include <sqlite3.h>

namespace gpumemtrace::trace {

// Stands between a connection and its file. It must outlive the connection.
class CommitMarker : sqlite3_io_methods {
 public:
  explicit CommitMarker(sqlite3* connection);
  CommitMarker(const CommitMarker&) = delete;
  CommitMarker& operator=(const CommitMarker&) = delete;

 private:
  static const sqlite3_io_methods& beneath(const sqlite3_file* file);
  static int write(sqlite3_file* file, const void* bytes, int count, sqlite3_int64 offset) noexcept;
  static int control(sqlite3_file* file, int request, void* argument) noexcept;

  const sqlite3_io_methods* beneath_;
};

bool has_commit_mark(sqlite3* connection);

}  // namespace gpumemtrace::trace
