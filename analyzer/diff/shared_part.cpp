#include "analyzer/diff/shared_part.h"

#include <fmt/format.h>

#include <cmath>

#include "analyzer/model/recurrence.h"
#include "analyzer/model/steady_state.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Layer;
using trace::SiteWindow;

int64_t scaled(int64_t amount, int64_t by, int64_t over) {
  return std::llround(static_cast<double>(amount) * static_cast<double>(by) /
                      static_cast<double>(std::max<int64_t>(over, 1)));
}

// Where a hit, counted from 1, is in a history. Its windows must have that many.
struct HitPlace {
  size_t index = 0;
  int64_t earlier = 0, later = 0;  // hits in the same window

  HitPlace(History history, int64_t hit) {
    while (index + 1 < history.size() && hit > history[index].hits) hit -= history[index++].hits;
    earlier = hit - 1;
    later = history[index].hits - hit;
  }
};

// How far a column moves in some hits of a window. The first has no window before it, and takes the
// second's.
int64_t move_in(History history, size_t index, int64_t SiteWindow::* column, int64_t hits) {
  index = std::max<size_t>(index, 1);
  if (index >= history.size()) return 0;
  const int64_t move = std::max<int64_t>(0, history[index].*column - history[index - 1].*column);
  return scaled(move, hits, history[index].hits);
}

int64_t time_of_hit(History history, int64_t hit) {
  const HitPlace at(history, hit);
  return history[at.index].end_ns - move_in(history, at.index, &SiteWindow::end_ns, at.later);
}

// What was left over as the hit began.
int64_t left_before(History history, int64_t hit, bool at_most) {
  const HitPlace at(history, hit);
  const int64_t least = history[at.index].least_bytes;
  if (at.earlier == 0 || history.size() < 2) return least;
  const size_t from = std::min(at.index, history.size() - 2);
  const int64_t rise = std::max<int64_t>(0, history[from + 1].least_bytes - history[from].least_bytes);
  return least + (at_most ? rise : scaled(rise, at.earlier, history[from].hits));
}

int64_t most_held(History history, int64_t hits, bool errs_low) {
  if (hits == 0) return 0;
  const HitPlace at(history, hits);
  int64_t most =
      history[at.index].greatest_bytes - move_in(history, at.index, &SiteWindow::greatest_bytes, at.later);
  // A buffer can fill within one window, and then shows no rise to the next.
  if (errs_low && at.later && at.index + 1 < history.size()) {
    const int64_t left_after = history[at.index + 1].least_bytes;
    most =
        std::min(most, history[at.index].greatest_bytes - scaled(left_after - history[at.index].least_bytes,
                                                                 at.later, history[at.index].hits));
  }
  for (const SiteWindow& window : history.first(at.index)) most = std::max(most, window.greatest_bytes);
  return std::max<int64_t>(most, 0);
}

// What a site had at its layer's peak only because of its later hits.
int64_t surplus_of(const trace::Site& site, History history, int64_t hits, bool errs_low) {
  const int64_t most = std::ranges::max(history, {}, &SiteWindow::greatest_bytes).greatest_bytes,
                held = most_held(history, hits, errs_low), at_peak = std::min(site.bytes_at_peak, most);
  if (hits == 0) return site.bytes_at_peak;
  // The peak came before its last hit, and would have in a shorter run.
  if (most - at_peak <= move_in(history, history.size() - 1, &SiteWindow::greatest_bytes, 1))
    return std::min(at_peak, most - held);
  return errs_low ? scaled(at_peak, most - held, most) : std::max<int64_t>(0, at_peak - held);
}

int64_t highest_layer_in(History history) {
  return history.empty() ? 0 : std::ranges::max(history, {}, &SiteWindow::layer_bytes).layer_bytes;
}

}  // namespace

SharedPart::SharedPart(const Summary& run, const ProcessSummary& process, const trace::Trace& other,
                       const LineMatching& matching)
    : trace_(*process.trace),
      parts_(parts_of(trace_, matching)),
      last_looping_allocation_(trace_.process.progress.allocations) {
  Identities growing;
  for (const auto* findings : {&run.findings, &run.unclear_growth}) {
    for (const Finding& finding : *findings) {
      if (finding.verdict == Verdict::kLeak &&
          (findings == &run.findings || !std::get<causes::Leak>(finding.cause).is_one_round))
        growing.merge(matching.identities_of(finding));
    }
  }
  const std::vector<Part> other_parts = parts_of(other, matching);
  const Busiest own = busiest_of(parts_), others = busiest_of(other_parts);
  for (const Parts& loop : loops_in(growing)) {
    last_looping_allocation_ = 0;
    for (const Part* part : loop)
      last_looping_allocation_ = std::max(last_looping_allocation_, part->site->last_allocation);
    // Loops nest, and a leak goes by the one that it is in.
    Parts leaking = loop;
    std::erase_if(leaking, [&](const Part* part) {
      return !growing.contains(part->line) || !others.contains(part->work) ||
             part->history.back().least_bytes <= part->history[1].least_bytes;
    });
    const size_t known = loops_.size();
    measure(leaking.empty() ? loop : leaking, own, others);
    if (loops_.size() == known) continue;
    for (const Part* part : loop)
      loops_.back().end_ns = std::max(loops_.back().end_ns, part->history.back().end_ns);
  }
  for (Part& part : parts_) cut(part, others);
}

std::vector<SharedPart::Part> SharedPart::parts_of(const trace::Trace& trace, const LineMatching& matching) {
  std::vector<Part> parts;
  for (const trace::Site& site : trace.sites) {
    const History history = history_of(trace, site);
    const int64_t hits = sum_of(history, &SiteWindow::hits);
    if (hits <= 0 || site.layer == Layer::kProcess) continue;
    const auto [location, inside] = origin_of(trace, site);
    const std::string line = matching.identity_of(location ? location : inside);
    const std::string work = fmt::format(
        "{}\n{}\n{} {} {} {}", line, location && inside ? inside->function.value_or("") : "",
        name_of(site.layer), site.in_cache, name_of(trace.category(site.phase)), name_of(site.stage));
    parts.push_back({&site, history, line, work, hits, hits});
  }
  return parts;
}

SharedPart::Busiest SharedPart::busiest_of(const std::vector<Part>& parts) {
  Busiest busiest;
  for (const Part& part : parts) {
    const Part*& known = busiest[part.work];
    if (!known || part.hits > known->hits) known = &part;
  }
  return busiest;
}

// The outermost loops in their order, each with the sites that recur in it.
std::vector<SharedPart::Parts> SharedPart::loops_in(const Identities& growing) const {
  Parts looping;
  for (const Part& part : parts_) {
    if (is_explained_by_tensors(trace_, *part.site) || std::ssize(part.history) < kFewestRepeats) continue;
    if (is_looping(trace_, *part.site, part.history) ||
        (growing.contains(part.line) &&
         count_iterations(trace_, *part.site, part.history).basis != Iterations::kInOneOperation))
      looping.push_back(&part);
  }
  std::ranges::stable_sort(looping, {}, [](const Part* part) { return part->site->first_allocation; });
  std::vector<Parts> loops;
  int64_t end = -1;
  for (const Part* part : looping) {
    if (part->site->first_allocation > end) loops.emplace_back();
    loops.back().push_back(part);
    end = std::max(end, part->site->last_allocation);
  }
  return loops;
}

// A line that is called more often now does not make a loop longer. So its sites vote, the lasting ones most.
void SharedPart::measure(const Parts& loop, const Busiest& own, const Busiest& others) {
  struct Vote {
    int64_t weight = 0;
    Parts parts;
  };
  std::map<std::pair<int64_t, int64_t>, Vote> votes;
  for (const Part* part : loop) {
    const auto counterpart = others.find(part->work);
    if (counterpart == others.end() || own.at(part->work)->hits != part->hits) continue;
    Vote& vote = votes[{part->hits, counterpart->second->hits}];
    vote.weight += part->site->last_allocation - part->site->first_allocation;
    vote.parts.push_back(part);
  }
  if (votes.empty()) return;
  const auto& [counts, vote] =
      *std::ranges::max_element(votes, {}, [](const auto& entry) { return entry.second.weight; });
  const auto [hits, other_hits] = counts;
  if (hits <= other_hits) return;
  int64_t start_ns = INT64_MAX, earliest_ns = INT64_MAX, latest_ns = INT64_MAX;
  for (const Part* part : vote.parts) {
    const HitPlace at(part->history, other_hits + 1);
    start_ns = std::min(start_ns, time_of_hit(part->history, other_hits + 1));
    earliest_ns = std::min(earliest_ns, at.index ? part->history[at.index - 1].end_ns : 0);
    latest_ns = std::min(latest_ns, part->history[at.index].end_ns);
  }
  loops_.push_back({hits, other_hits, start_ns, start_ns, earliest_ns, latest_ns});
}

void SharedPart::cut(Part& part, const Busiest& others) const {
  const auto loop = std::ranges::find_if(loops_, [&](const LongerLoop& one) {
    return until(part.history, one.end_ns).size() > until(part.history, one.start_ns - 1).size();
  });
  if (loop == loops_.end()) return;
  const History before = until(part.history, loop->start_ns - 1);
  part.shared_hits = sum_of(before, &SiteWindow::hits);
  // Segments come at no even pace.
  if (is_explained_by_tensors(trace_, *part.site)) return;
  const SiteWindow& across = part.history[before.size()];
  const int64_t length_ns = move_in(part.history, before.size(), &SiteWindow::end_ns, across.hits);
  if (part.hits == loop->hits) {
    part.shared_hits = loop->other_hits;
  } else if (const int64_t within_ns = loop->start_ns - (across.end_ns - length_ns); within_ns > 0) {
    part.shared_hits += std::clamp<int64_t>(scaled(across.hits, within_ns, length_ns) - 1, 0, across.hits);
  }
  // The evaluation after an epoch comes later when epochs are longer, and is the same work.
  if (const auto counterpart = others.find(part.work); part.shared_hits == 0 && counterpart != others.end())
    part.shared_hits = std::min(part.hits, counterpart->second->hits);
}

int64_t SharedPart::surplus_at_peak(int device, Layer layer) const {
  int64_t surplus = 0, grown = 0;
  for (const Part& part : parts_) {
    if (!part.is_in(device, layer) || part.shared_hits == part.hits) continue;
    const int64_t bytes = surplus_of(*part.site, part.history, part.shared_hits, true);
    surplus += bytes;
    if (bytes) grown += part.site->bytes_at_peak;
  }
  // A loop's results are often joined after it, into one copy of them all.
  const bool is_copied = std::ranges::any_of(parts_, [&](const Part& part) {
    return part.is_in(device, layer) && part.history.front().end_ns > loops_.front().end_ns &&
           std::abs(part.site->bytes_at_peak - grown) <= grown / 50;
  });
  return is_copied ? 2 * surplus : surplus;
}

// The most that its layer can have held in the shared hits of a site.
int64_t SharedPart::highest_at(const Part& part) const {
  const HitPlace last(part.history, part.shared_hits);
  int64_t highest = highest_layer_in(part.history.first(last.index + 1));
  if (part.shared_hits > 1 || last.later == 0) return highest;
  // The first hit is merged with later ones, but came before what was set up after it: an optimizer's state.
  for (const Part& other : parts_) {
    if (other.hits == 1 && other.is_in(part.site->device, part.site->layer) &&
        other.site->first_allocation > part.site->first_allocation &&
        other.history[0].end_ns < part.history[0].end_ns)
      highest -= other.site->bytes_at_peak;
  }
  return highest;
}

// The least that those lines' tensors had grown by then, in the further iterations.
int64_t SharedPart::leaked_until(int64_t time_ns, int device, const Identities& leaking) const {
  int64_t bytes = 0;
  for (const Part& part : parts_) {
    if (!part.is_in(device, Layer::kTensor) || !leaking.contains(part.line)) continue;
    const History past = until(part.history, time_ns);
    if (past.empty()) continue;
    const int64_t held = most_held(part.history, part.shared_hits, false);
    bytes += std::max<int64_t>(0, past.back().greatest_bytes - held);
  }
  return bytes;
}

// Leaked tensors fill the cache, so the new segments that they cause may be asked for at any line.
int64_t SharedPart::segments_owed_to(int device, const Identities& leaking) const {
  const trace::LayerTotals* tensors = totals_of(trace_, device, Layer::kTensor);
  if (!tensors) return 0;
  int64_t further = 0, at_leaking_lines = 0;
  for (const Part& part : parts_) {
    if (!part.is_in(device, Layer::kDriver) || !part.site->in_cache || part.shared_hits == part.hits)
      continue;
    const int64_t bytes = surplus_of(*part.site, part.history, part.shared_hits, false);
    further += bytes;
    if (leaking.contains(part.line) && part.shared_hits) at_leaking_lines += bytes;
  }
  return std::max<int64_t>(
      0, std::min(further, tensors->peak_bytes - peak(*tensors, leaking)) - at_leaking_lines);
}

// Segments are placed in the loop by time alone, so a pause of the job must not move them across the cut.
int64_t SharedPart::highest_before_surplus(const trace::LayerTotals& totals, bool errs_low,
                                           const Identities& leaking) const {
  const LongerLoop& loop = loops_.front();
  int64_t highest = 0;
  for (const Part& part : parts_) {
    if (!part.is_in(totals.device, totals.layer)) continue;
    History before = until(part.history, loop.start_ns - 1);
    if (is_explained_by_tensors(trace_, *part.site)) {
      before = until(part.history, (errs_low ? loop.earliest_start_ns : loop.latest_start_ns) - 1);
      const bool is_next_merged = before.size() < part.history.size() && part.history[before.size()].hits > 1;
      if (!errs_low && is_next_merged) {
        const SiteWindow& next = part.history[before.size()];
        highest = std::max(highest, next.layer_bytes - leaked_until(next.end_ns, totals.device, leaking));
      }
    } else if (errs_low && part.hits >= loop.hits) {
      // It may recur before the sites that mark the cut, and is then in the next iteration already.
      before = until(part.history, loop.earliest_start_ns);
    }
    highest = std::max(highest, highest_layer_in(before));
  }
  return highest;
}

int64_t SharedPart::peak(const trace::LayerTotals& totals) const {
  if (loops_.empty() || totals.peak_ns < loops_.front().start_ns) return totals.peak_bytes;
  int64_t surplus = surplus_at_peak(totals.device, totals.layer), reached = 0;
  if (totals.layer == Layer::kDriver)
    surplus = std::max(surplus, surplus_at_peak(totals.device, Layer::kTensor));
  for (const Part& part : parts_) {
    if (part.is_in(totals.device, totals.layer) && part.shared_hits)
      reached = std::max(reached, highest_at(part));
  }
  return std::max(highest_before_surplus(totals, true), std::min(totals.peak_bytes - surplus, reached));
}

int64_t SharedPart::peak(const trace::LayerTotals& totals, const Identities& leaking) const {
  if (loops_.empty()) return totals.peak_bytes;
  int64_t surplus = 0, freed_at = INT64_MAX;
  for (const Part& part : parts_) {
    if (!part.is_in(totals.device, totals.layer) || !leaking.contains(part.line) || part.shared_hits == 0)
      continue;
    const int64_t bytes = surplus_of(*part.site, part.history, part.shared_hits, false);
    surplus += bytes;
    if (part.site->live_bytes < bytes) freed_at = std::min(freed_at, part.site->last_free);
  }
  if (totals.layer == Layer::kDriver) surplus += segments_owed_to(totals.device, leaking);
  int64_t highest = std::max(totals.peak_bytes - surplus, highest_before_surplus(totals, false, leaking));
  // What came once the leak was freed owes nothing to it.
  for (const Part& part : parts_) {
    if (part.is_in(totals.device, totals.layer) && part.site->last_allocation > freed_at)
      highest = std::max(highest, highest_layer_in(part.history));
  }
  return highest;
}

int64_t SharedPart::piled_up(int device, Layer layer, const Identities& lines, bool at_most) const {
  int64_t bytes = 0;
  for (const Part& part : parts_) {
    if (!part.is_in(device, layer) || !lines.contains(part.line) || part.shared_hits < kFewestRepeats)
      continue;
    bytes += left_before(part.history, part.shared_hits, at_most) - left_before(part.history, 2, false);
  }
  return bytes;
}

int64_t SharedPart::kept(int device, const Identities& lines) const {
  int64_t bytes = 0;
  for (const Part& part : parts_) {
    if (!part.is_in(device, Layer::kTensor) || !lines.contains(part.line) || part.shared_hits == 0) continue;
    bytes += part.site->last_free >= last_looping_allocation_ ? part.history.back().last_bytes
                                                              : part.site->live_bytes;
  }
  return bytes;
}

}  // namespace gpumemtrace::analyzer
