#include "analyzer/diff/common_loop.h"

namespace gpumemtrace::analyzer {
namespace {

// Where peaks are judged at equal length, it is one that is longer in the run that is cut. Next comes that of
// a leak in either run, and then the new run's order.
std::optional<CommonLoop> common_loop(const RunPair& runs, const SlotPair& pair) {
  const ProcessSummary &old_process = *pair.before.process, &new_process = *pair.after.process;
  const std::vector<CountedLoop> old_loops = loops_of(runs.old_run, old_process),
                                 new_loops = loops_of(runs.new_run, new_process);
  const auto key_of = [&](const CountedLoop& loop) {
    return std::pair(loop.is_inferred(), runs.matching.identity_of(loop.frame));
  };
  std::map<std::pair<bool, std::string>, const CountedLoop*> in_old;
  for (const CountedLoop& loop : old_loops) in_old.try_emplace(key_of(loop), &loop);

  const bool is_old_cut = !pair.before.shared->longer_loops().empty(),
             is_new_cut = !pair.after.shared->longer_loops().empty();
  std::optional<CommonLoop> best;
  std::tuple<bool, bool, bool> best_score{};
  for (const CountedLoop& after : new_loops) {
    const auto found = in_old.find(key_of(after));
    if (found == in_old.end()) continue;
    const CountedLoop& before = *found->second;
    const std::tuple score((is_old_cut && before.iterations > after.iterations) ||
                               (is_new_cut && after.iterations > before.iterations),
                           before.has_leak || after.has_leak, before.is_telling() || after.is_telling());
    if (score <= best_score) continue;
    best = {old_process.index, new_process.index, before, after};
    best_score = score;
  }
  return best;
}

}  // namespace

std::vector<CommonLoop> common_loops(const RunPair& runs) {
  std::vector<CommonLoop> loops;
  std::set<const SharedPart*> seen;
  for (const auto& [slot, pair] : runs.slots()) {
    if (!pair.is_in_both() || slot.device == trace::kHost || !seen.insert(pair.after.shared).second) continue;
    if (auto loop = common_loop(runs, pair)) loops.push_back(std::move(*loop));
  }
  return loops;
}

}  // namespace gpumemtrace::analyzer
