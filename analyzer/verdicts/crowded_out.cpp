#include "analyzer/verdicts/crowded_out.h"

#include <fmt/format.h>

#include "analyzer/model/quantities.h"

namespace gpumemtrace::analyzer {

static const trace::Process* find_in_job(const Peers& peers, const trace::Trace& trace, int64_t pid) {
  const auto found = std::ranges::find_if(
      peers, [&](const Peer& other) { return other.process.is_known_as(pid, trace.process.host); });
  return found == peers.end() ? nullptr : &found->process;
}

// Returns what those of the job itself hold.
static int64_t name_neighbours(const Peers& peers, const trace::Trace& trace, const Sum& sum,
                               Finding& finding) {
  constexpr size_t kMostNamed = 6;
  int64_t listed = 0, own_jobs = 0;
  for (const trace::Neighbour& neighbour : sum.neighbours) {
    const trace::Process* sibling = find_in_job(peers, trace, neighbour.pid);
    listed += neighbour.bytes.value_or(0);
    if (sibling) own_jobs += neighbour.bytes.value_or(0);
    if (finding.evidence.size() == kMostNamed) continue;
    const std::string who = !sibling        ? ""
                            : sibling->rank ? fmt::format(", rank {} of this job,", *sibling->rank)
                                            : ", a process of this job,";
    finding.evidence.push_back(
        fmt::format("pid {}{} held {}", neighbour.pid, who,
                    neighbour.bytes ? size_text(*neighbour.bytes) : "an amount that NVML does not give"));
  }
  if (sum.neighbours.size() > kMostNamed)
    finding.evidence.push_back(fmt::format("and {} more", sum.neighbours.size() - kMostNamed));
  if (trace.process.nvml_pid.value_or(trace.process.pid) != trace.process.pid)
    finding.evidence.emplace_back("these are the host's pids, and not those of this container");
  if (listed < finding.bytes / 2) {
    finding.evidence.push_back(fmt::format("NVML does not tell whose {} of it was, as happens in containers",
                                           size_text(finding.bytes - listed)));
  }
  return own_jobs;
}

std::optional<Finding> find_crowded_out(const Peers& peers, const trace::Trace& trace,
                                        const FailureSummary& failure) {
  const auto capacity = capacity_of(trace, failure.device);
  const int64_t others = failure.sum ? failure.sum->other_bytes().value_or(0) : 0;
  if (!failure.sum || !capacity || !failure.is_bound_by_card()) return std::nullopt;
  // A job that fails for want of what a desktop or an idle context takes is simply too large.
  if (others < *capacity / 10 || others < failure.shortfall_bytes().value_or(failure.lacking_bytes()))
    return std::nullopt;
  Finding finding{.verdict = Verdict::kCrowdedOut,
                  .layer = trace::Layer::kProcess,
                  .bytes = others,
                  .lines = {failure.request}};
  place_at(failure, finding);
  finding.headline =
      fmt::format("other processes held {}{} of the card's {}", failure.sum->process_bytes ? "" : "up to ",
                  size_text(others), size_text(*capacity));
  finding.figures = {{"other_bytes", others}};
  finding.other_processes = failure.sum->neighbours;
  if (name_neighbours(peers, trace, *failure.sum, finding) >= others / 2) {
    finding.remedies.push_back(
        {"give each process a GPU of its own: call torch.cuda.set_device with its local rank "
         "before any other use of CUDA, or start fewer",
         others});
  } else {
    finding.remedies.push_back(
        {"wait for them or end them, or choose a free GPU with CUDA_VISIBLE_DEVICES", others});
  }
  return finding;
}

void weigh_outsiders(const FailureSummary& failure, Finding& cause) {
  if (!failure.sum || !failure.is_bound_by_card()) return;
  const int64_t much = failure.sum->card_bytes.value_or(failure.sum->explained_bytes()) / 10;
  if (const int64_t others = failure.sum->other_bytes().value_or(0);
      others > much && cause.verdict != Verdict::kCrowdedOut)
    cause.evidence.push_back(fmt::format("other processes held {} of the card", size_text(others)));
  if (cause.verdict == Verdict::kLeak) return;
  for (const Term& term : failure.sum->terms) {
    if (term.part != Part::kLibrary || term.bytes <= much) continue;
    cause.evidence.push_back(fmt::format("{} held {}{}", term.library, size_text(term.bytes),
                                         term.pool_bytes ? ", taken once at start-up like a pool" : ""));
    if (term.pool_bytes && term.library == "XLA")
      cause.remedies.push_back(
          {"set XLA_PYTHON_CLIENT_PREALLOCATE=false, so that JAX takes only what it uses", term.pool_bytes});
  }
}

}  // namespace gpumemtrace::analyzer
