#include "trace/trimming.h"

#include <fmt/format.h>

#include "trace/format.h"
#include "trace/rows.h"

namespace gpumemtrace::trace {
namespace {

// They get the failure's id, as in a aggregated trace.
void spare_events_before_failures(Database& database, int64_t last_to_go) {
  const int64_t horizon = last_to_go + kEventsBeforeFailure;
  const std::string next_failure = fmt::format(
      "SELECT id FROM failures WHERE NOT recovered AND id NOT IN "
      "(SELECT failure FROM events WHERE failure IS NOT NULL) "
      "AND time_ns <= coalesce((SELECT time_ns FROM events WHERE id = {}), time_ns) ORDER BY time_ns DESC",
      horizon);
  std::vector<int64_t> failures;
  Statement query = database.statement(next_failure);
  for (int64_t id = 0; query.next(std::tie(id));) failures.push_back(id);
  for (const int64_t id : failures) {
    database
        .prepared(
            "UPDATE events SET failure = ?1 WHERE id IN (SELECT id FROM events WHERE id <= ?2 AND "
            "time_ns <= (SELECT time_ns FROM failures WHERE id = ?1) ORDER BY id DESC LIMIT ?3)")
        .run(id, horizon, kEventsBeforeFailure);
  }
}

int64_t trim_table(Database& database, std::string_view table, double share) {
  constexpr int64_t kFewestRows = 1024;
  const bool is_events = table == ListedEvent::kTable;
  const char* may_go = is_events ? "failure IS NULL" : "1";
  const int64_t first =
      database.integer(fmt::format("SELECT id FROM {} WHERE {} ORDER BY id LIMIT 1", table, may_go));
  if (!first) return 0;
  const int64_t count = database.integer(fmt::format("SELECT max(id) FROM {}", table)) - first + 1;
  const int64_t last =
      first + std::max(kFewestRows, static_cast<int64_t>(static_cast<double>(count) * share));
  if (is_events) spare_events_before_failures(database, last);
  database.prepared(fmt::format("DELETE FROM {} WHERE id BETWEEN ? AND ? AND {}", table, may_go))
      .run(first, last);
  return database.integer("SELECT changes()");
}

}  // namespace

int64_t bytes_in_use(Database& database) {
  return (database.integer("PRAGMA page_count") - database.integer("PRAGMA freelist_count")) *
         database.integer("PRAGMA page_size");
}

Trimmed trim_lists(Database& database, double share) {
  const int64_t events = trim_table(database, ListedEvent::kTable, share);
  return {events + trim_table(database, CuptiRecord::kTable, share) +
              trim_table(database, CuptiWork::kTable, share),
          events};
}

}  // namespace gpumemtrace::trace
