// A kernel for which the program has no code that the simulated card can run.
#pragma once

namespace simulator {

// For a binary that the program registered. A card that is given by its size alone runs any code.
bool lacks_code(const void* wrapper);

// Logs what the binary has, for the first such kernel of the process.
void report_missing_code(const void* wrapper);

}  // namespace simulator
