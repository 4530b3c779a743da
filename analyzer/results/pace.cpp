#include "analyzer/results/pace.h"

#include <cmath>

#include "analyzer/model/loops.h"
#include "analyzer/model/recurrence.h"
#include "analyzer/model/thresholds.h"

namespace gpumemtrace::analyzer {
namespace {

// The largest leak of the process, whichever rank stands for it.
const Finding* leading_leak(const Summary& summary, size_t process) {
  const auto leak = std::ranges::find_if(summary.findings, [&](const Finding& finding) {
    return finding.verdict == Verdict::kLeak && finding.process == process && !finding.lines.empty();
  });
  return leak == summary.findings.end() ? nullptr : &*leak;
}

int64_t total_in(const CountedLoop& loop, int64_t trace::Loop::* column) {
  int64_t total = 0;
  for (const trace::Loop* row : loop.rows) total += row->*column;
  return total;
}

// The main loop has most of the job's steps, or else of its model calls, or else of its allocations. Several
// that nest can have that, and then it is the one with the most iterations in a run.
std::vector<CountedLoop> recorded_loops(const trace::Trace& trace) {
  std::vector<CountedLoop> loops;
  std::map<const trace::Frame*, size_t> places;
  for (const trace::Loop& row : trace.loops) {
    if (row.kind == trace::LoopKind::kInOperation) continue;
    const auto [known, is_new] = places.try_emplace(statement_of(trace, row), loops.size());
    if (is_new) loops.push_back({known->first});
    loops[known->second].rows.push_back(&row);
    loops[known->second].iterations += row.iterations;
  }
  const auto some_have = [&](int64_t trace::Loop::* column) {
    return std::ranges::any_of(
        loops, [&](const CountedLoop& loop) { return total_in(loop, column) >= kFewestRepeats; });
  };
  const auto column = some_have(&trace::Loop::steps) ? &trace::Loop::steps : &trace::Loop::model_calls;
  const bool is_counted = some_have(column);
  const auto work_of = [&](const CountedLoop& loop) {
    if (is_counted) return total_in(loop, column);
    return total_in(loop, &trace::Loop::last_allocation) - total_in(loop, &trace::Loop::first_allocation);
  };
  int64_t most = 0;
  for (const CountedLoop& loop : loops) most = std::max(most, loop.is_telling() ? work_of(loop) : 0);
  std::ranges::stable_sort(loops, std::greater(), [&](const CountedLoop& loop) {
    return std::pair(work_of(loop) > kMost.of(most),
                     loop.iterations / std::max<int64_t>(1, total_in(loop, &trace::Loop::runs)));
  });
  return loops;
}

// A job that fails in its first step has iterated more often in its model's constructor. Where no loop is
// recorded, nothing tells which of the inferred call the model.
bool is_beside_model(const trace::Trace& trace, const CountedLoop& loop) {
  if (loop.has_leak || total_in(loop, &trace::Loop::model_calls) || total_in(loop, &trace::Loop::steps))
    return false;
  return !trace.loops.empty() && std::ranges::any_of(trace.sites, [](const trace::Site& site) {
    return site.stage == trace::Stage::kForward;
  });
}

// A site that allocates again and again.
struct RecurringSite {
  const trace::Site* site;
  const trace::Frame* frame;
  int64_t count;

  // In allocations, with the part of an iteration that lies outside its first and its last.
  int64_t reach() const {
    const int64_t span = site->last_allocation - site->first_allocation;
    return count < kFewestIterations ? 0 : span + span / (count - 1);
  }
};

// Of those that last through the run, the count that most sites agree on comes first: an inner loop or a rare
// branch has fewer.
std::vector<RecurringSite> recurring_sites(const trace::Trace& trace) {
  std::vector<RecurringSite> all;
  Origins origins(trace);
  int64_t longest = 0;
  for (const trace::Site& site : trace.sites) {
    const History history = history_of(trace, site);
    if (site.in_cache || site.layer == trace::Layer::kProcess || history.empty()) continue;
    const auto [basis, count] = count_iterations(trace, site, history);
    if (count < 1 || (basis != Iterations::kSeen && basis != Iterations::kUninterrupted)) continue;
    const auto [location, inside] = origins.of(site);
    all.push_back({&site, location ? location : inside, count});
    longest = std::max(longest, all.back().reach());
  }
  const auto is_lasting = [&](const RecurringSite& one) { return one.reach() > kLastingSite.of(longest); };
  std::map<int64_t, int64_t> votes;
  for (const RecurringSite& one : all) votes[one.count] += is_lasting(one);
  std::ranges::stable_sort(all, std::greater(), [&](const RecurringSite& one) {
    return std::tuple(std::min(one.count, kFewestIterations), is_lasting(one), votes[one.count], -one.count);
  });
  return all;
}

// A loop that is entered from several places has a site for each, and those follow one another.
std::vector<CountedLoop> inferred_loops(const trace::Trace& trace) {
  std::vector<CountedLoop> loops;
  std::map<const trace::Frame*, size_t> places;
  for (const auto& [site, frame, count] : recurring_sites(trace)) {
    const auto [known, is_new] = places.try_emplace(frame, loops.size());
    if (is_new) loops.push_back({frame});
    CountedLoop& loop = loops[known->second];
    const auto next =
        std::ranges::lower_bound(loop.sites, site->first_allocation, {}, &trace::Site::last_allocation);
    if (!is_new &&
        (!frame || count < kFewestIterations || (next != loop.sites.end() && overlap(**next, *site))))
      continue;
    loop.sites.insert(next, site);
    loop.iterations += count;
  }
  return loops;
}

// A window has only the time of its last hit, so the very first is put where the next window's speed says.
std::vector<trace::Batch> inferred_marks(const trace::Trace& trace, const trace::Site& site) {
  const History history = history_of(trace, site);
  const auto all = static_cast<double>(sum_of(history, &trace::SiteWindow::hits)),
             count = static_cast<double>(count_iterations(trace, site, history).count);
  std::vector<trace::Batch> marks;
  int64_t hits = 0;
  for (const trace::SiteWindow& window : history) {
    hits += window.hits;
    const int64_t number = std::llround(static_cast<double>(hits) / all * count);
    if (number > (marks.empty() ? 0 : marks.back().number)) marks.push_back({0, number, window.end_ns});
  }
  if (marks.size() > 1 && marks[0].number > 1) {
    const int64_t hit_ns = (marks[1].start_ns - marks[0].start_ns) / (marks[1].number - marks[0].number);
    marks.insert(marks.begin(),
                 {0, 1, std::max<int64_t>(0, marks[0].start_ns - hit_ns * (marks[0].number - 1))});
  }
  return marks;
}

// Of very many loops, the later have no marks but their two ends.
std::vector<trace::Batch> recorded_marks(const trace::Trace& trace, const trace::Loop& row) {
  std::vector<trace::Batch> marks{{0, 1, row.start_ns}};
  for (const trace::LoopMark& mark : trace.loop_marks) {
    if (mark.loop == row.id && mark.iteration > marks.back().number && mark.iteration <= row.iterations)
      marks.push_back({0, mark.iteration, mark.start_ns});
  }
  if (marks.back().number < row.iterations) marks.push_back({0, row.iterations, row.end_ns});
  return marks;
}

}  // namespace

bool CountedLoop::is_telling() const {
  return iterations >= (is_inferred() ? kFewestIterations : kFewestRepeats);
}

std::vector<CountedLoop> loops_of(const Summary& summary, const ProcessSummary& process) {
  std::vector<CountedLoop> loops = recorded_loops(*process.trace);
  std::ranges::move(inferred_loops(*process.trace), std::back_inserter(loops));
  if (const Finding* leak = leading_leak(summary, process.index)) {
    for (CountedLoop& loop : loops) {
      loop.has_leak = loop.is_inferred() ? loop.frame == leak->lines.front().main_frame()
                                         : leak->loop && loop.frame == leak->loop->statement;
    }
    std::ranges::stable_partition(loops, &CountedLoop::has_leak);
  }
  // The inferred stay, since a diff may have no others to match with an older trace.
  std::erase_if(loops, [&](const CountedLoop& loop) {
    return !loop.is_inferred() && is_beside_model(*process.trace, loop);
  });
  return loops;
}

std::optional<CountedLoop> leading_loop(const Summary& summary, const ProcessSummary& process) {
  const std::vector<CountedLoop> loops = loops_of(summary, process);
  const auto found = std::ranges::find_if(loops, [&](const CountedLoop& loop) {
    return loop.is_telling() && !is_beside_model(*process.trace, loop);
  });
  return found == loops.end() ? std::nullopt : std::optional(*found);
}

std::vector<trace::Batch> marks_of(const trace::Trace& trace, const CountedLoop& loop) {
  std::multimap<int64_t, int64_t> begun;  // by time: how many iterations since the mark before
  const auto add = [&](const std::vector<trace::Batch>& marks) {
    int64_t before = 0;
    for (const trace::Batch& mark : marks) {
      begun.emplace(mark.start_ns, mark.number - before);
      before = mark.number;
    }
  };
  for (const trace::Loop* row : loop.rows) add(recorded_marks(trace, *row));
  for (const trace::Site* site : loop.sites) add(inferred_marks(trace, *site));
  std::vector<trace::Batch> marks;
  marks.reserve(begun.size());
  for (const auto& [start_ns, count] : begun)
    marks.push_back({0, (marks.empty() ? 0 : marks.back().number) + count, start_ns});
  return marks;
}

}  // namespace gpumemtrace::analyzer
