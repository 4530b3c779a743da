// Which process holds how much of each device. All processes that name the same GPUMEMTRACE_SIM_LEDGER share
// the devices, and a process gives its memory back however it ends. Devices are numbered physically here.
#pragma once

#include <cstddef>
#include <vector>

namespace simulator {

// Records memory as taken by this process. False if the device lacks room.
[[nodiscard]] bool charge(int device, size_t bytes);
void refund(int device, size_t bytes);

struct ProcessUse {
  int pid;
  size_t bytes;
};

std::vector<ProcessUse> processes_on(int device);
size_t free_bytes_on(int device);

}  // namespace simulator
