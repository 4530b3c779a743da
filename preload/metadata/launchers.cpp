#include "preload/metadata/launchers.h"

#include <array>
#include <charconv>

#include "trace/environment.h"

namespace gpumemtrace::recorder {
namespace {

struct LauncherVariables {
  const char *rank, *local_rank, *world_size;
};

// The innermost comes first: the workers of a torchrun that srun started inherit one task's variables.
// SLURM_NTASKS would not do, since a batch script has it too, and is one process.
constexpr std::array<LauncherVariables, 4> kLaunchers{{
    {"RANK", "LOCAL_RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMIX_RANK", "SLURM_LOCALID", "SLURM_STEP_NUM_TASKS"},
    {"SLURM_PROCID", "SLURM_LOCALID", "SLURM_STEP_NUM_TASKS"},
}};

std::optional<int64_t> count_in(const char* name) {
  const std::string text = variable(name);
  int64_t count = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  const bool is_count = end == text.data() + text.size() && count >= 0 && count <= trace::kMostRanks;
  return is_count ? std::optional(count) : std::nullopt;
}

}  // namespace

std::string job_of_ranks() {
  trace::Process process;
  add_place_in_job(process);
  std::string job;
  for (const char* name : {"MASTER_ADDR", "MASTER_PORT", "SLURM_JOB_ID", "SLURM_STEP_ID", "PMIX_NAMESPACE"}) {
    if (process.rank && !variable(name).empty()) job += variable(name) + ' ';
  }
  return job;
}

void add_place_in_job(trace::Process& process) {
  process.restarts = count_in("TORCHELASTIC_RESTART_COUNT");
  if (const auto most = count_in("TORCHELASTIC_MAX_RESTARTS"); most && process.restarts)
    process.restarts_left = std::max<int64_t>(0, *most - *process.restarts);
  // Slurm sets its count only once it has requeued the job.
  if (const auto requeues = count_in("SLURM_RESTART_COUNT"); requeues || count_in("SLURM_JOB_NUM_NODES"))
    process.restarts = process.restarts.value_or(0) + requeues.value_or(0);
  for (const LauncherVariables& names : kLaunchers) {
    process.rank = count_in(names.rank);
    if (!process.rank) continue;
    process.local_rank = count_in(names.local_rank);
    if (const auto size = count_in(names.world_size); size > process.rank) process.world_size = size;
    return;
  }
}

}  // namespace gpumemtrace::recorder
