#include "analyzer/diff/leaking_loops.h"

#include <cmath>
#include <ranges>

#include "analyzer/model/recurrence.h"

namespace gpumemtrace::analyzer {
namespace {

int64_t main_stack(const trace::Site& site) { return site.stack ? site.stack : site.native_stack; }

int64_t hits_of(const trace::Trace& trace, const trace::Site& site) {
  return sum_of(history_of(trace, site), &trace::SiteWindow::hits);
}

std::string function_in(const trace::Frame& frame) { return frame.function.value_or(""); }

using Children = std::vector<std::vector<int64_t>>;

Children children_in(const trace::Trace& trace) {
  Children children(trace.stacks.size() + 1);
  for (const trace::Stack& node : trace.stacks) children[node.parent].push_back(node.id);
  return children;
}

// Ids do not give this order once inlined calls have been added.
std::vector<int64_t> parents_first(const trace::Trace& trace) {
  const Children children = children_in(trace);
  std::vector<int64_t> order = children[0];
  for (size_t at = 0; at < order.size(); ++at)
    std::ranges::copy(children[order[at]], std::back_inserter(order));
  return order;
}

// What a node is called in both runs: the user's nearest line and, in a library, its function. A library's
// own lines would not do, since they serve many loops and change with its version.
class Places {
 public:
  using Place = std::pair<std::string_view, std::string_view>;

  Places(const trace::Trace& trace, const LineMatching& matching)
      : trace_(trace), lines_(trace.frames.size() + 1), users_frames_(trace.stacks.size() + 1) {
    for (const trace::Frame& frame : trace.frames) {
      if (is_users(frame)) lines_[frame.id] = matching.identity_of(&frame);
    }
    for (const int64_t id : parents_first(trace)) {
      const trace::Stack& node = trace.stack(id);
      users_frames_[id] = lines_[node.frame].empty() ? users_frames_[node.parent] : node.frame;
    }
  }

  Place of(const trace::Stack& node) const {
    const auto& function = trace_.frame(node.frame).function;
    const bool is_in_library = users_frames_[node.id] != node.frame && function;
    return {lines_[users_frames_[node.id]], is_in_library ? std::string_view(*function) : ""};
  }

 private:
  const trace::Trace& trace_;
  std::vector<std::string> lines_;     // by frame; empty for a library's
  std::vector<int64_t> users_frames_;  // by node
};

// The job's count of allocations once the leak had grown for a few hits. It may have begun late.
double allocations_when_shown(const trace::Trace& trace, const trace::Site& site) {
  const History history = history_of(trace, site);
  int64_t hits = kFewestRepeats;
  for (size_t at = 0; at + 2 < history.size() && history[at + 2].least_bytes <= history[at + 1].least_bytes;
       ++at)
    hits += history[at].hits;
  const double share =
      static_cast<double>(hits - 1) / std::max(1.0, static_cast<double>(hits_of(trace, site) - 1));
  return std::lerp(site.first_allocation, site.last_allocation, std::min(share, 1.0));
}

int64_t hits_until(double allocations, const trace::Site& site, int64_t hits) {
  const double share = (allocations - static_cast<double>(site.first_allocation)) /
                       std::max(1.0, static_cast<double>(site.last_allocation - site.first_allocation));
  const int64_t until = 1 + std::llround(std::clamp(share, 0.0, 1.0) * static_cast<double>(hits - 1));
  return std::max(until, std::min(hits, kFewestRepeats));
}

}  // namespace

std::vector<LeakingLoops::Node> LeakingLoops::nodes_of(const trace::Trace& trace) {
  std::vector<Node> nodes(trace.stacks.size() + 1);
  const auto offer = [&](int64_t id, const trace::Site* site, int64_t hits) {
    if (hits > nodes[id].hits) std::tie(nodes[id].busiest, nodes[id].hits) = std::pair(site, hits);
  };
  for (const trace::Site& site : trace.sites) offer(main_stack(site), &site, hits_of(trace, site));
  const std::vector<int64_t> order = parents_first(trace);
  for (const int64_t id : std::views::reverse(order))
    offer(trace.stack(id).parent, nodes[id].busiest, nodes[id].hits);
  return nodes;
}

LeakingLoops::LeakingLoops(const trace::Trace& old_trace, const std::vector<const trace::Trace*>& new_traces,
                           const LineMatching& matching)
    : trace_(old_trace), nodes_(nodes_of(old_trace)), children_(children_in(old_trace)) {
  const Places old_places(trace_, matching);
  std::map<Places::Place, int64_t> new_hits;
  for (const trace::Stack& node : trace_.stacks) new_hits[old_places.of(node)] = 0;
  for (const trace::Trace* trace : new_traces) {
    const Places places(*trace, matching);
    const std::vector<Node> nodes = nodes_of(*trace);
    for (const trace::Stack& node : trace->stacks) {
      const auto known = new_hits.find(places.of(node));
      int64_t& most =
          known != new_hits.end() ? known->second : hits_of_new_lines_[function_in(trace->frame(node.frame))];
      most = std::max(most, nodes[node.id].hits);
    }
  }
  for (const trace::Stack& node : trace_.stacks) nodes_[node.id].new_hits = new_hits[old_places.of(node)];
  Origins origins(trace_);
  for (const trace::Site& site : trace_.sites) {
    const auto [location, inside] = origins.of(site);
    sites_by_line_.emplace(location ? location : inside, &site);
  }
}

// Of those at its first line, the one whose floor rose the most.
const trace::Site* LeakingLoops::site_of(const Finding& leak) const {
  const trace::Site* found = nullptr;
  int64_t most = -1;
  const auto [first, last] = sites_by_line_.equal_range(leak.lines.front().main_frame());
  for (const trace::Site* site : std::views::values(std::ranges::subrange(first, last))) {
    const History history = history_of(trace_, *site);
    if (site->device != leak.device || site->layer != leak.layer || history.empty()) continue;
    const int64_t floor = std::ranges::max(history, {}, &trace::SiteWindow::least_bytes).least_bytes;
    if (floor > most) std::tie(found, most) = std::pair(site, floor);
  }
  return found;
}

// The statements that iterated with this one. One function may have several loops within an outer one, so
// those that kept in step with it are preferred.
std::vector<int64_t> LeakingLoops::rest_of_loop(const trace::Stack& statement,
                                                const trace::Site& leaking) const {
  // Visits are not counted in native stacks.
  const auto repeats_of = [&](const trace::Stack& node) {
    return node.visits ? node.visits : nodes_[node.id].hits;
  };
  std::vector<int64_t> meanwhile, in_step;
  for (const int64_t id : children_[statement.parent]) {
    const trace::Stack& other = trace_.stack(id);
    const trace::Site* site = nodes_[id].busiest;
    if (id == statement.id || repeats_of(other) < kFewestRepeats || !site || !overlap(*site, leaking) ||
        trace_.frame(other.frame).function != trace_.frame(statement.frame).function)
      continue;
    meanwhile.push_back(id);
    if (std::abs(repeats_of(other) - repeats_of(statement)) <= 1 &&
        trace_.category(site->phase) == trace_.category(leaking.phase))
      in_step.push_back(id);
  }
  return in_step.empty() && statement.visits ? meanwhile : in_step;
}

// The new run is followed down the leak's stack to the loop, which is where allocation came back about as
// often as the leak grew.
bool LeakingLoops::ran_again(const Finding& leak) const {
  const trace::Site* site = site_of(leak);
  if (!site) return true;
  const double shown = allocations_when_shown(trace_, *site);
  const int64_t needed = hits_until(shown, *site, hits_of(trace_, *site));
  const auto went_as_far = [&](int64_t id) {
    const Node& node = nodes_[id];
    return node.busiest && node.new_hits >= hits_until(shown, *node.busiest, node.hits);
  };
  const auto path = path_of(trace_, main_stack(*site));
  for (const trace::Stack* node : std::views::reverse(path)) {
    const trace::Frame& frame = trace_.frame(node->frame);
    const bool is_in_loop = node->visits >= std::max(kFewestRepeats, leak.iterations.value_or(0) * 3 / 4);
    if (!is_in_loop && (!is_users(frame) || nodes_[node->id].new_hits >= needed)) continue;
    if (is_in_loop && went_as_far(node->id)) return true;
    if ((is_in_loop || !node->visits) && std::ranges::any_of(rest_of_loop(*node, *site), went_as_far))
      return true;
    // The statement may have been rewritten.
    const auto rewritten = hits_of_new_lines_.find(function_in(frame));
    return rewritten != hits_of_new_lines_.end() && rewritten->second >= needed;
  }
  return true;
}

}  // namespace gpumemtrace::analyzer
