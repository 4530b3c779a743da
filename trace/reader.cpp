#include "trace/reader.h"

#include <fmt/format.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cstring>

#include "trace/consistency.h"
#include "trace/database.h"
#include "trace/journal.h"

namespace gpumemtrace::trace {
namespace {

namespace fs = std::filesystem;

template <class Row>
void load(Database& database, std::vector<Row>& rows) {
  try {
    // A view in a table's place could run for ever.
    const auto is_table = fmt::format(
        "SELECT count(*) FROM sqlite_master WHERE name = '{}' AND type = 'table' AND rootpage > 0",
        Row::kTable);
    if (!database.integer(is_table)) throw Error("it is missing");
    Statement& select = database.prepared(fmt::format("SELECT * FROM {}", Row::kTable));
    for (Row row; select.next(row.columns());) rows.push_back(row);
  } catch (const Error& error) {
    throw Error(fmt::format("the trace is damaged: table {}: {}", Row::kTable, error.what()));
  }
}

void check_format(Database& database) {
  if (database.integer("PRAGMA application_id") != kApplicationId) {
    throw Error("not a gpumemtrace trace: it is another program's SQLite database");
  }
  const int64_t version = database.integer("PRAGMA user_version");
  if (version != kFormatVersion) {
    throw Error(fmt::format("the trace has format {}, and this gpumemtrace reads format {}: {}", version,
                            kFormatVersion,
                            version > kFormatVersion ? "upgrade it" : "record the job again"));
  }
}

void load(const fs::path& path, Database::Access access, Depth depth, Trace& trace) {
  Database database(fs::absolute(path), access);
  database.execute("BEGIN");  // one consistent view of a job that is still running
  trace::load(database, depth, trace);
}

Trace read_or_throw(const fs::path& path, Depth depth) {
  if (!fs::exists(path)) throw Error("no such file or folder");
  if (!fs::is_regular_file(path)) throw Error("not a gpumemtrace trace: it is not a regular file");
  if (fs::is_empty(path)) throw Error("not a gpumemtrace trace: the file is empty");
  Trace trace;
  trace.path = path;
  const bool had_writer = has_live_writer(path);
  try {
    load(path, Database::Access::kRead, depth, trace);
  } catch (const SqliteError& error) {
    if (error.code == SQLITE_NOTADB) throw Error("not a gpumemtrace trace: it is not an SQLite database");
    if (error.code == SQLITE_CORRUPT) throw Error("the file is damaged or cut short");
    if (error.code != SQLITE_READONLY_ROLLBACK) throw;
    const TemporaryFolder folder;
    load(copy_with_journal(path, folder), Database::Access::kWrite, depth, trace);
  }
  trace.running = had_writer && !trace.process.exited;
  check_consistency(trace);
  return trace;
}

}  // namespace

void load(Database& database, Depth depth, Trace& trace) {
  check_format(database);
  std::vector<Process> processes;
  load(database, processes);
  if (processes.size() != 1) throw Error("the trace is damaged: it must describe one process");
  trace.process = processes[0];
  const auto load_each = [&](auto&... tables) { (load(database, tables), ...); };
  if (depth == Depth::kGauges) return load_each(trace.devices, trace.layers, trace.phases);
  std::apply(load_each, trace.folded_tables());
  if (depth == Depth::kDetail) std::apply(load_each, trace.detail_tables());
  std::erase_if(trace.failures, [](const Failure& failure) { return failure.recovered; });
}

bool has_live_writer(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw Error(strerror(errno));
  struct flock lock = writer_lock();
  const bool locked = fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  close(descriptor);
  return locked;
}

Trace read(const fs::path& path, Depth depth) {
  try {
    return read_or_throw(path, depth);
  } catch (const std::runtime_error& error) {
    throw Error(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace gpumemtrace::trace
