#include "analyzer/symbols/stored_names.h"

#include "trace/database.h"

namespace gpumemtrace::analyzer::symbols {
namespace {

using trace::Database;

constexpr const char* kCreateNames = R"(CREATE TABLE native_names (
  frame INTEGER NOT NULL REFERENCES frames,
  depth INTEGER NOT NULL,             -- 0 for the innermost of the functions that were inlined there
  function TEXT,
  file TEXT,
  line INTEGER,
  source TEXT,
  PRIMARY KEY (frame, depth)
))";

// Far more than compilers inline, and a bound on the stack nodes that a made-up trace can cause.
constexpr size_t kMostInlined = 256;

}  // namespace

NamesByFrame read_names(const std::filesystem::path& trace) try {
  Database database(std::filesystem::absolute(trace), Database::Access::kRead);
  if (!database.integer("SELECT count(*) FROM sqlite_master "
                        "WHERE name = 'native_names' AND type = 'table' AND rootpage > 0")) {
    return {};
  }
  trace::Statement& select =
      database.prepared("SELECT frame, function, file, line, source FROM native_names ORDER BY frame, depth");
  NamesByFrame frames;
  int64_t frame = 0;
  for (Name name; select.next(std::tie(frame, name.function, name.file, name.line, name.source));) {
    if (name.file.has_value() == name.line.has_value() && frames[frame].size() < kMostInlined)
      frames[frame].push_back(name);
  }
  return frames;
} catch (const trace::Error&) {
  return {};  // as after a kill in a commit; the binaries may still tell
}

void write_names(const std::filesystem::path& trace, const NamesByFrame& frames) try {
  Database database(std::filesystem::absolute(trace), Database::Access::kWrite);
  database.execute("PRAGMA synchronous = OFF; BEGIN IMMEDIATE; DROP TABLE IF EXISTS native_names");
  database.execute(kCreateNames);
  trace::Statement& insert = database.prepared("INSERT INTO native_names VALUES (?, ?, ?, ?, ?, ?)");
  for (const auto& [frame, names] : frames) {
    int64_t depth = 0;
    for (const Name& name : names)
      insert.run(frame, depth++, name.function, name.file, name.line, name.source);
  }
  database.execute("COMMIT");
} catch (const trace::Error& error) {
  throw trace::Error("cannot store native names in " + trace.string() + ": " + error.what());
}

}  // namespace gpumemtrace::analyzer::symbols
