// DeepSpeed puts a range around hundreds of its own functions. Without the nvtx package it has no domain, and
// pushes them through torch.cuda.nvtx like the job's own.
#pragma once

namespace gpumemtrace::hooks {

// Reads the calling thread's own frames, and needs no GIL.
bool is_pushed_by_deepspeed() noexcept;

}  // namespace gpumemtrace::hooks
