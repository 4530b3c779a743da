#include "preload/loops/code_loops.h"

#include <algorithm>
#include <map>

namespace gpumemtrace::loops {
namespace {

using cpython::Flow;
using cpython::Instruction;
using cpython::kAbsent;

// What a depth-first search finds, by instruction.
struct Graph {
  std::vector<int> ranks, depths;  // in reverse postorder, and of the value stack
  std::vector<std::vector<int>> predecessors;
  std::map<int, std::vector<int>> back_edges;  // by the header that they lead to
};

Graph search(const std::vector<Instruction>& instructions, StackEffect* stack_effect) {
  const size_t count = instructions.size();
  Graph graph{
      std::vector(count, kAbsent), std::vector(count, kAbsent), std::vector<std::vector<int>>(count), {}};
  graph.depths[0] = 0;
  std::vector<std::pair<int, size_t>> path{{0, 0}};
  for (auto rank = static_cast<int>(count); !path.empty();) {
    const int from = path.back().first;
    const Instruction& instruction = instructions[from];
    if (path.back().second == instruction.successors().size()) {
      graph.ranks[from] = --rank;
      path.pop_back();
      continue;
    }
    const int to = instruction.successors()[path.back().second++];
    if (to == kAbsent) continue;
    graph.predecessors[to].push_back(from);
    if (graph.depths[to] == kAbsent) {
      // A generator begins by dropping a value that no instruction has pushed.
      const int64_t depth = int64_t{graph.depths[from]} +
                            stack_effect(instruction.opcode, instruction.argument, to == instruction.target);
      graph.depths[to] = to == instruction.handler
                             ? instruction.handlers_depth
                             : static_cast<int>(std::clamp<int64_t>(depth, 0, INT32_MAX));
      path.emplace_back(to, 0);
    } else if (graph.ranks[to] == kAbsent && instructions[to].flow != Flow::kAwait) {
      graph.back_edges[to].push_back(from);
    }
  }
  return graph;
}

// The instructions from which the loop can iterate again. The header is first.
std::vector<int> body_of(const Graph& graph, int header, std::vector<int> pending) {
  std::vector<int> body{header};
  std::vector<bool> is_in(graph.ranks.size());
  is_in[header] = true;
  while (!pending.empty()) {
    const int index = pending.back();
    pending.pop_back();
    if (is_in[index] || graph.ranks[index] < graph.ranks[header]) continue;
    is_in[index] = true;
    body.push_back(index);
    pending.insert(pending.end(), graph.predecessors[index].begin(), graph.predecessors[index].end());
  }
  return body;
}

}  // namespace

CodeLoops find_loops(const cpython::Bytecode& bytecode, StackEffect* stack_effect,
                     const std::function<int(int unit)>& line_of) {
  const std::vector<Instruction>& instructions = bytecode.instructions;
  const auto jumps_back = [&](const Instruction& one) {
    return one.target != kAbsent && instructions[one.target].unit <= one.unit;
  };
  if (std::ranges::none_of(instructions, jumps_back)) return {};
  const Graph graph = search(instructions, stack_effect);
  std::vector<std::vector<int>> bodies;
  bodies.reserve(graph.back_edges.size());
  for (const auto& [header, sources] : graph.back_edges) bodies.push_back(body_of(graph, header, sources));
  std::ranges::stable_sort(bodies, std::greater(), &std::vector<int>::size);

  CodeLoops found;
  std::vector<int> innermost(instructions.size(), kAbsent);
  const auto line_number = [&](int unit) { return static_cast<unsigned>(line_of(unit)); };  // none is last
  for (const std::vector<int>& body : bodies) {
    const int header = body.front();
    const bool is_for = instructions[header].flow == Flow::kFor;
    CodeLoop loop{innermost[header], instructions[header].unit, is_for ? graph.depths[header] - 1 : kAbsent,
                  graph.ranks[header]};
    // The test of a `while` may be at its end.
    for (const int source : graph.back_edges.at(header))
      loop.statement_unit = std::ranges::min(loop.statement_unit, instructions[source].unit, {}, line_number);
    // Its `continue` then makes a second loop of the same statement.
    if (!is_for && loop.parent != kAbsent &&
        line_of(loop.statement_unit) == line_of(found.loops[loop.parent].statement_unit))
      continue;
    for (const int index : body) innermost[index] = static_cast<int>(found.loops.size());
    found.loops.push_back(loop);
  }
  for (const int index : bytecode.by_unit) found.places.push_back({graph.ranks[index], innermost[index]});
  return found;
}

}  // namespace gpumemtrace::loops
