// Finds the `for` loops, `while` loops and comprehensions of one code object, as the natural loops of its
// flow graph.
#pragma once
#include <functional>

#include "preload/cpython/bytecode.h"

namespace gpumemtrace::loops {

struct CodeLoop {
  int parent = cpython::kAbsent;
  int statement_unit = 0;                // an instruction on the line of the `for` or `while`
  int iterator_slot = cpython::kAbsent;  // in the value stack
  int header_rank = 0;                   // of the instruction that fetches the next item
};

struct CodePlace {
  // Execution gets from a rank to a lower one only by iterating, or in another call.
  int rank = 0;
  int loop = cpython::kAbsent;  // the innermost
};

struct CodeLoops {
  std::vector<CodeLoop> loops;    // outer ones first
  std::vector<CodePlace> places;  // by code unit; none where there is no loop, and the unit is its own rank

  CodePlace place_of(size_t unit) const {
    return unit < places.size() ? places[unit] : CodePlace{static_cast<int>(unit)};
  }
};

// PyCompile_OpcodeStackEffectWithJump
using StackEffect = int(int opcode, int argument, int jumps);

CodeLoops find_loops(const cpython::Bytecode& bytecode, StackEffect* stack_effect,
                     const std::function<int(int unit)>& line_of);

}  // namespace gpumemtrace::loops
