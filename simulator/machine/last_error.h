#pragma once

namespace simulator {

// What cudaGetLastError returns on this thread. The runtimes of CUDA 12 and 13 share it, because a hook that
// forwards with dlsym(RTLD_NEXT) reaches whichever was loaded first, while the job's other calls reach its
// own.
int& last_runtime_error();

}  // namespace simulator
