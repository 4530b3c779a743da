#include "trace/lists.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include <algorithm>

#include "trace/copy.h"
#include "trace/fact_names.h"

namespace gpumemtrace::trace {
namespace {

constexpr int kRowsInPage = 8192;
constexpr int64_t kMostListedBytes = int64_t{1} << 48, kLatestListedNs = int64_t{1} << 60;

}  // namespace

Lists::Lists(const Trace& trace) : trace_(trace) {
  if (std::ranges::count(trace.facts, std::string_view(FactName("snapshot")), &Fact::name)) return;
  try {
    try {
      open(std::make_unique<UntrustedFile>(trace.path, Database::Access::kRead));
    } catch (const SqliteError& error) {
      if (error.code != SQLITE_READONLY_ROLLBACK) throw;
      open(open_rolled_back_copy(trace.path));
    }
  } catch (const std::runtime_error& error) {
    reject(ListedEvent::kTable, error.what());
  }
}

void Lists::open(std::unique_ptr<UntrustedFile> file) {
  // Far more than the events that are kept for failures.
  constexpr int kMostBeforeFirst = 1 << 20;
  file_ = std::move(file);
  file_->require_plain_table(ListedEvent::kTable);
  file_->require_plain_table(CuptiWork::kTable);
  // Of those that were trimmed away before it, the last before each failure remain.
  first_event_ = file_->database().integer(fmt::format(
      "SELECT id FROM (SELECT id, failure FROM events NOT INDEXED LIMIT {}) WHERE failure IS NULL",
      kMostBeforeFirst));
  file_->database().execute("COMMIT");
}

void Lists::reject(const char* table, std::string_view fault) const {
  throw Error(fmt::format("{}: cannot read table {}: {}", trace_.path.string(), table, fault));
}

template <class Row>
std::vector<Row> Lists::page_after(int64_t id) {
  std::vector<Row> rows;
  if (!file_) return rows;  // a snapshot has no lists
  try {
    Statement select = file_->database().statement(
        fmt::format("SELECT * FROM {} NOT INDEXED WHERE _rowid_ > {} ORDER BY _rowid_ LIMIT {}", Row::kTable,
                    id, kRowsInPage));
    for (Row row; select.next(row.columns()); id = row.id) {
      if (row.id <= id) throw Error("rows are out of order");
      rows.push_back(row);
    }
  } catch (const Error& error) {
    reject(Row::kTable, error.what());
  }
  return rows;
}

void Lists::each_event(const std::function<bool(const ListedEvent&)>& visit) {
  if (first_event_ < 0) reject(ListedEvent::kTable, "rows are out of order");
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
      if (work.start_ns < 0 || work.end_ns < work.start_ns || work.end_ns > kLatestListedNs)
        reject(CuptiWork::kTable, "a time is impossible");
      visit(work);
    }
  }
}

}  // namespace gpumemtrace::trace
