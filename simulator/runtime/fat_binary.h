// The container in which nvcc embeds one translation unit's code for several architectures.
#pragma once

namespace simulator {

// The architecture, such as 86, of the code that a device of this capability runs from the binary that was
// registered as `wrapper`. Where a real device would find none, it is the oldest, so that sizes can still be
// learnt. For a binary of another form it is the device's own.
int architecture_to_run(const void* wrapper, int capability);

}  // namespace simulator
