// Runs the search for holders for the agent. All but the first two must be called in an inspection.
#pragma once
#include "preload/agent/python.h"

namespace gpumemtrace::agent {

// Whether any site has grown enough since its last search.
bool is_search_due() noexcept;
// Stops asking for searches for that long from now.
void put_off_searches(double seconds) noexcept;

// Searches for the blocks that the ledger suspects, and tells it their holders. `occasion` is a
// aggregate::Occasion. holders::Request explains the two objects.
void report_holders(int occasion, bool is_in_set_up, double seconds, Object* torch_names,
                    Object* extra_roots) noexcept;

// `blocks` is a dict from address to size. Appends to the list `found` a list for each holder: the address,
// the path, the traits, the visible bytes and the full bytes.
void list_holders(Object* blocks, bool stays_nearby, double seconds, Object* torch_names, Object* extra_roots,
                  Object* found) noexcept;

}  // namespace gpumemtrace::agent
