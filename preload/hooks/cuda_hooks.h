// The hooks on CUDA, as dlsym needs them.
#pragma once

namespace gpumemtrace::hooks {

bool is_hooked(const char* symbol) noexcept;

// A function that calls `original` and observes the call.
void* wrap(const char* symbol, void* original) noexcept;

}  // namespace gpumemtrace::hooks
