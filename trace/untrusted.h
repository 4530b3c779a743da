// A trace that is opened for reading. Anyone may have made it, so no SQL of its own runs, and what it can
// cost is bounded. docs/reference/trace-format.md has the limits.
#pragma once
#include <filesystem>

#include "trace/read_limit.h"

namespace gpumemtrace::trace {

// All members throw Error, with the cause.
class UntrustedFile {
 public:
  // Refuses what is not a whole trace of a released format.
  UntrustedFile(const std::filesystem::path& path, Database::Access access);

  int64_t format() const { return format_; }
  bool has_table(const char* table);
  // Refuses a view, a virtual table, and columns that are computed.
  void require_plain_table(const char* table);

  template <class Row>
  void read_table(std::vector<Row>& rows) try {
    if (requires { Row::kMayBeAbsent; } && !has_table(Row::kTable)) return;
    if constexpr (requires { Row::kSinceFormat; }) {
      if (format_ < Row::kSinceFormat) return;
    }
    require_plain_table(Row::kTable);
    database_.read_table(rows, [this](const Row& row) {
      read_.add(row);
      check_cost();
    });
  } catch (const Error& error) {
    blame(Row::kTable, error);
  }

  Database& database() { return database_; }
  // Ends the reading. A spill would write pages ahead of the header, which marks the commit.
  Database& begin_writing() {
    database_.execute("COMMIT; PRAGMA cache_spill = OFF; PRAGMA synchronous = OFF; BEGIN IMMEDIATE");
    return database_;
  }

 private:
  void check_format();
  void read_schema();
  void check_cost() const;
  bool is_over_limit() const { return has_limit_ && read_.is_over_limit(); }
  [[noreturn]] void blame(const char* table, const Error& error) const;

  Database database_;
  int64_t format_ = 0;
  size_t file_bytes_ = 0;
  ReadCost read_;
  bool has_limit_;
};

}  // namespace gpumemtrace::trace
