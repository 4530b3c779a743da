#include "trace/lists.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include "trace/journal.h"

namespace gpumemtrace::trace {
namespace {

constexpr int kRowsInPage = 8192;
constexpr int64_t kMostListedBytes = int64_t{1} << 48, kLatestListedNs = int64_t{1} << 60;

}  // namespace

Lists::Lists(const Trace& trace) : trace_(trace) {
  try {
    try {
      open(std::filesystem::absolute(trace.path), Database::Access::kRead);
    } catch (const SqliteError& error) {
      if (error.code != SQLITE_READONLY_ROLLBACK) throw;
      open(copy_with_journal(trace.path, folder_.emplace()), Database::Access::kWrite);
    }
  } catch (const std::runtime_error& error) {
    reject(ListedEvent::kTable, error.what());
  }
}

void Lists::open(const std::filesystem::path& path, Database::Access access) {
  database_ = std::make_unique<Database>(path, access);
  // A view in a table's place could run for ever.
  if (database_->integer("SELECT count(*) FROM sqlite_master WHERE name IN ('events', 'cupti_work') AND "
                         "type = 'table' AND rootpage > 0") != 2) {
    throw Error("it or cupti_work is missing");
  }
  // Of those that were trimmed away before it, the last before each failure remain.
  first_event_ = database_->integer("SELECT id FROM events WHERE failure IS NULL ORDER BY id LIMIT 1");
}

void Lists::reject(const char* table, std::string_view fault) const {
  throw Error(fmt::format("{}: cannot read table {}: {}", trace_.path.string(), table, fault));
}

template <class Row>
std::vector<Row> Lists::page_after(int64_t id) {
  std::vector<Row> rows;
  try {
    Statement select = database_->statement(
        fmt::format("SELECT * FROM {} WHERE id > {} ORDER BY id LIMIT {}", Row::kTable, id, kRowsInPage));
    for (Row row; select.next(row.columns());) rows.push_back(row);
  } catch (const Error& error) {
    reject(Row::kTable, error.what());
  }
  return rows;
}

void Lists::each_event(const std::function<bool(const ListedEvent&)>& visit) {
  int64_t latest_ns = 0;
  for (auto page = page_after<ListedEvent>(first_event_ - 1); !page.empty();
       page = page_after<ListedEvent>(page.back().id)) {
    for (ListedEvent& event : page) {
      const bool has_site = event.site >= 1 && event.site <= std::ssize(trace_.sites);
      // A running job has gone on since the rest of its trace was read.
      if (trace_.running && (!has_site || event.time_ns > trace_.process.duration_ns)) return;
      if (!has_site) reject(ListedEvent::kTable, "a site is missing");
      if (event.bytes <= -kMostListedBytes || event.bytes >= kMostListedBytes ||
          event.time_ns > kLatestListedNs)
        reject(ListedEvent::kTable, "an amount is impossible");
      // Threads read the clock before they take their place in the queue.
      event.time_ns = latest_ns = std::max(latest_ns, event.time_ns);
      if (!visit(event)) return;
    }
  }
}

void Lists::each_work(const std::function<void(const CuptiWork&)>& visit) {
  for (auto page = page_after<CuptiWork>(0); !page.empty(); page = page_after<CuptiWork>(page.back().id)) {
    for (const CuptiWork& work : page) {
      if (trace_.running && work.start_ns > trace_.process.duration_ns) return;
      visit(work);
    }
  }
}

}  // namespace gpumemtrace::trace
