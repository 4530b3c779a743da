#include "trace/read_limit.h"

namespace gpumemtrace::trace {
namespace {

// Room for the last notice, and for the facts that the command adds.
constexpr ReadCost kLaterRows{.values = 10'000, .text_bytes = 1 << 20};

void for_tables_read_whole(Rows& rows, auto visit) {
  std::apply([&](auto&... tables) { (visit(tables), ...); },
             std::tuple_cat(rows.aggregate_tables(), rows.detail_tables()));
}

}  // namespace

void ReadCost::add_tables(Rows& rows) {
  add(rows.process);
  for_tables_read_whole(rows, [&](const auto& table) {
    for (const auto& row : table) add(row);
  });
}

// Most changes replace a row, so their sum is only a bound. The tables are counted when it passes the limit.
bool ReadLimit::admits(Rows& changes, Database& database) {
  if (!at_most_.values) at_most_ = kLaterRows;
  at_most_.add_tables(changes);
  if (!at_most_.is_over_limit()) return true;
  ReadCost counted = kLaterRows;
  counted.add(changes.process);
  Rows scratch;
  for_tables_read_whole(scratch, [&](auto& table) {
    database.read_table(table, [&](const auto& row) {
      counted.add(row);
      table.clear();
    });
  });
  at_most_ = counted;
  return !at_most_.is_over_limit();
}

}  // namespace gpumemtrace::trace
