#include "analyzer/command/one_rank.h"

#include <fmt/format.h>

#include <filesystem>

#include "simulator/machine/settings.h"
#include "trace/environment.h"

namespace gpumemtrace::analyzer {
namespace {

constexpr int kUsualGpusOnHost = 8;

int ranks_on_host(int world_size) {
  const std::string asked = variable("LOCAL_WORLD_SIZE");
  for (int count = asked.empty() ? kUsualGpusOnHost : simulator::kMaxDevices; count > 0; --count) {
    if (world_size % count == 0 && (asked.empty() || asked == std::to_string(count))) return count;
  }
  throw std::invalid_argument(
      fmt::format("LOCAL_WORLD_SIZE must be a number from 1 to {} that divides the {} GPUs among hosts",
                  simulator::kMaxDevices, world_size));
}

}  // namespace

int gpus_on_host(const SimulatedGpus& gpus, std::optional<int64_t> rank) {
  if (!rank && gpus.count > simulator::kMaxDevices) {
    throw std::invalid_argument(
        fmt::format("the simulator runs 1 to {} GPUs together; add --as-rank 0 to have one process play a "
                    "rank of all {}",
                    simulator::kMaxDevices, gpus.count));
  }
  if (rank && *rank >= gpus.count) {
    throw std::invalid_argument(
        fmt::format("--as-rank {}: the last rank of {} is {}", *rank, gpus.text(), gpus.count - 1));
  }
  return rank ? ranks_on_host(gpus.count) : gpus.count;
}

void set_up_one_rank(const SimulatedGpus& gpus, int64_t rank, const std::string& program) {
  const std::string name = std::filesystem::path(program).filename();
  if (name == "srun" || name == "mpirun" || name == "mpiexec") {
    throw std::invalid_argument(fmt::format(
        "--as-rank runs one process here, so leave out {} and give the command that it starts", name));
  }
  const int on_host = ranks_on_host(gpus.count);
  const std::pair<const char*, int64_t> numbers[] = {{"GPUMEMTRACE_SIM_RANK", rank},
                                                     {"GPUMEMTRACE_SIM_WORLD_SIZE", gpus.count},
                                                     {"RANK", rank},
                                                     {"WORLD_SIZE", gpus.count},
                                                     {"LOCAL_RANK", rank % on_host},
                                                     {"LOCAL_WORLD_SIZE", on_host},
                                                     {"GROUP_RANK", rank / on_host},
                                                     {"GROUP_WORLD_SIZE", gpus.count / on_host}};
  for (const auto& [variable, number] : numbers) setenv(variable, std::to_string(number).c_str(), 1);
  // Nothing listens there or connects to it, but libraries insist on an address.
  setenv("MASTER_ADDR", "127.0.0.1", 1);
  setenv("MASTER_PORT", "29500", 1);
  // By this Lightning and others know that they need not start the ranks themselves.
  setenv("TORCHELASTIC_RUN_ID", "none", 1);
}

}  // namespace gpumemtrace::analyzer
