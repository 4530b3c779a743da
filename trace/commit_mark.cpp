#include "trace/commit_mark.h"

#include <cstring>
#include <memory>

namespace gpumemtrace::trace {
namespace {

// One of the bytes that SQLite's header reserves, and that SQLite ignores.
constexpr int kMarkAt = 72;

sqlite3_file* file_of(sqlite3* connection) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  return file;
}

}  // namespace

CommitMarker::CommitMarker(sqlite3* connection)
    : sqlite3_io_methods(*file_of(connection)->pMethods), beneath_(file_of(connection)->pMethods) {
  xWrite = write;
  xFileControl = control;
  file_of(connection)->pMethods = this;
}

const sqlite3_io_methods& CommitMarker::beneath(const sqlite3_file* file) {
  return *static_cast<const CommitMarker*>(file->pMethods)->beneath_;
}

// A commit writes the header's page first. SQLite's own copy stays unmarked, since journals are made from it.
int CommitMarker::write(sqlite3_file* file, const void* bytes, int count, sqlite3_int64 offset) noexcept {
  if (offset != 0 || count <= kMarkAt) return beneath(file).xWrite(file, bytes, count, offset);
  const std::unique_ptr<char, void (*)(void*)> page(static_cast<char*>(sqlite3_malloc(count)), sqlite3_free);
  if (!page) return SQLITE_IOERR_NOMEM;
  memcpy(page.get(), bytes, count);
  page.get()[kMarkAt] = 1;
  return beneath(file).xWrite(file, page.get(), count, offset);
}

// This request comes after the last page and before the journal goes, even with `synchronous = OFF`.
int CommitMarker::control(sqlite3_file* file, int request, void* argument) noexcept {
  sqlite3_int64 size = 0;
  if (request == SQLITE_FCNTL_SYNC && beneath(file).xFileSize(file, &size) == SQLITE_OK && size > kMarkAt) {
    if (const int status = beneath(file).xWrite(file, "", 1, kMarkAt)) return status;
  }
  return beneath(file).xFileControl(file, request, argument);
}

// Through SQLite's descriptor, since closing another would drop its locks.
bool has_commit_mark(sqlite3* connection) {
  sqlite3_file* file = file_of(connection);
  char mark = 0;
  return file->pMethods->xRead(file, &mark, 1, kMarkAt) == SQLITE_OK && mark == 1;
}

}  // namespace gpumemtrace::trace
