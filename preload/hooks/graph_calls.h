// The memory of graphs' allocation nodes. A node only fixes an address: the driver reserves memory when a
// graph is launched and shares it among graphs, so it is asked how much.
#pragma once
#include "preload/hooks/call.h"

namespace gpumemtrace::hooks {

// Until this, launches cost no question.
void expect_graph_memory(int device) noexcept;

namespace prepare {
bool to_run_graph(Call& call) noexcept;
}

namespace observe {

void added_allocation_node(const Call& call, Unused, Unused, Unused, Unused, const void* parameters) noexcept;
void added_node(const Call& call, Unused, Unused, Unused, Unused, const void* parameters) noexcept;
void added_node_with_edges(const Call& call, Unused, Unused, Unused, Unused, Unused,
                           const void* parameters) noexcept;
void changed_graph_memory(const Call& call) noexcept;

}  // namespace observe
}  // namespace gpumemtrace::hooks
