// Where a simulated job read a value that was guessed, and may have taken a size from it.
#pragma once
#include "trace/reader.h"

namespace gpumemtrace::analyzer {

struct Guess {
  std::optional<trace::Frame> location, inside;  // the user's line, and the library's beneath it
};

// A stack is the file, line and function of each frame, innermost first, with tabs between them.
Guess guess_in(const std::string& stack, const std::string& jobs_folder = "");

// The stack of its two frames alone.
std::string stack_of(const Guess& guess);

}  // namespace gpumemtrace::analyzer
