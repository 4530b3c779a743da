// Gives libraries back the variables that our exports have displaced.
//
// A library that loads CUDA by hand may keep each address in a global variable with the function's own name,
// as cuew does. The dynamic linker binds that name to our function, so the library would write into our code.
#pragma once

namespace gpumemtrace::hooks {

// Such a library asks dlsym before it writes. This is cheap unless something was loaded since the last call.
void restore_displaced_variables() noexcept;

}  // namespace gpumemtrace::hooks
