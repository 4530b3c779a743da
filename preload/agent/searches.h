// Runs the search for holders for the agent. The last two must be called in an inspection.
#pragma once
#include "preload/agent/python.h"

namespace gpumemtrace::agent {

// Whether any site has grown enough since its last search.
bool has_suspects() noexcept;

// These pass on to recorder::SearchSchedule. `occasion` is an aggregate::Occasion.
void start_budget(const char* allowance) noexcept;
int64_t grant_ns(int occasion, bool is_in_set_up) noexcept;
void note_time_spent(int occasion, bool is_in_set_up, double seconds) noexcept;

// Searches for the blocks that the ledger suspects, and tells it their holders. holders::Request explains the
// two objects.
void report_holders(int occasion, bool is_in_set_up, double seconds, Object* torch_names,
                    Object* extra_roots) noexcept;

// `blocks` is a dict from address to size. Appends to the list `found` a list for each holder: the address,
// the path, the traits, the visible bytes and the full bytes.
void list_holders(Object* blocks, bool stays_nearby, double seconds, Object* torch_names, Object* extra_roots,
                  Object* found) noexcept;

}  // namespace gpumemtrace::agent
