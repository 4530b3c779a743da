// Takes the oldest rows from the tables that grow with a job, within the writer's transaction.
#pragma once
#include "trace/database.h"

namespace gpumemtrace::trace {

// What the file will take after the commit.
int64_t bytes_in_use(Database& database);

struct Trimmed {
  int64_t rows = 0, events = 0;
};

// Removes about `share` of each table. The last events before each failure stay.
Trimmed trim_lists(Database& database, double share);

}  // namespace gpumemtrace::trace
