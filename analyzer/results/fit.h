// Will it fit? The answer of a job that ran under `run --simulate`. docs/reference/simulator.md has the
// rules.
#pragma once
#include "analyzer/model/guesses.h"
#include "analyzer/model/simulated_run.h"
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

enum class FitAnswer : uint8_t { kFits, kFails, kUnknown };
constexpr auto names_of(FitAnswer) { return trace::names("fits", "fails", "unknown"); }

// It points into the summary.
struct Fit {
  SimulatedRun run;
  FitAnswer answer = FitAnswer::kUnknown;
  std::optional<size_t> fullest_gpu{};
  std::optional<int64_t> spare_bytes{};  // on that GPU, if the job fits
  // Where it failed or, if the answer is unknown, where memory ran out all the same. A job that fails for
  // want of code has neither.
  const ProcessSummary* process = nullptr;
  const FailureSummary* failure = nullptr;
  std::vector<std::string> reasons{};  // why it is unknown
  std::vector<std::string> notes{};    // what to bear in mind if it is not
  std::vector<Guess> guesses{};
  std::optional<int64_t> host_bytes{};  // that all processes would need, if they were spared some
  bool sizes_its_cache = false;         // so that what is spare says nothing, and it has no need of its own
  std::optional<int64_t> kv_cache_tokens{};
  const Finding* engine_refusal = nullptr;  // if it fails because vLLM would not start
};

Fit evaluate_fit(const SimulatedRun& run, const Summary& summary);

// Empty unless a trace comes from `run --simulate`.
std::optional<Fit> fit_of(const Summary& summary);

}  // namespace gpumemtrace::analyzer
