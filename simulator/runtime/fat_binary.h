// The container in which nvcc embeds one translation unit's code for several architectures.
#pragma once

#include <string>

namespace simulator {

// The architecture, such as 86, of the code that a device of this capability runs from the binary that was
// registered as `wrapper`. Where a real device would find none, it is the oldest, so that the job gets as far
// as a launch. For a binary of another form it is the device's own.
int architecture_to_run(const void* wrapper, int capability);

// What the binary has, as in "sm_75, sm_80", if a device of this capability can run none of it. Otherwise it
// is empty.
std::string code_for_other_cards(const void* wrapper, int capability);

}  // namespace simulator
