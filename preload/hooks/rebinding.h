// Binds the job's calls to our hooks, as the loader would have done under LD_PRELOAD.
//
// A library that is opened late stays out of the global scope, where it would come after most of what it
// hooks, and displace variables with no hook on dlsym to give them back. So each module's slots are written.
#pragma once
#include <atomic>

namespace gpumemtrace::late {

// Never set under LD_PRELOAD.
inline constinit std::atomic<bool> is_rebinding{false};

// Whether the module at this address leaves its dlsym to the loader. Ask it before the first rebinding.
bool can_rebind_dlsym_of(const void* address);

// Whoever loads a module calls dlsym next, and our hook on that calls this. It is cheap unless one is new.
void rebind_new_modules() noexcept;

}  // namespace gpumemtrace::late
