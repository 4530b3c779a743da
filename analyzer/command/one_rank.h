// `--as-rank`: the place of the one process that plays a rank of all the GPUs.
#pragma once
#include <optional>
#include <vector>

#include "analyzer/command/gpus.h"

namespace gpumemtrace::analyzer {

// How many of the GPUs the simulated host has. Throws std::invalid_argument if they are too many to run
// together, or if the rank is not among them.
int gpus_on_host(const SimulatedGpus& gpus, std::optional<int64_t> rank);

// Sets the variables that torchrun would. simulator/python/one_rank/ does the rest.
void set_up_one_rank(const SimulatedGpus& gpus, int64_t rank, const std::string& program);

}  // namespace gpumemtrace::analyzer
