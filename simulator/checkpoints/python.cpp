// Starts simulator/python/checkpoints.py, and has the functions that it calls.
#include "simulator/checkpoints/python.h"

#include <cstring>

#include "simulator/checkpoints/changes.h"
#include "simulator/checkpoints/hook.h"
#include "simulator/checkpoints/layout.h"
#include "simulator/checkpoints/recognition.h"
#include "simulator/machine/python.h"

// Null in any other program, where a look-up at each open would be slow.
EXPORT __attribute__((weak)) int Py_IsInitialized();

namespace simulator::checkpoints {

void watch_python_savers(const char* opened) {
  static PythonModule module{"checkpoints"};
  // A program may also load Python later.
  if (Py_IsInitialized || (opened && strstr(opened, "/torch/"))) run_in_python(module);
}

EXPORT void gpumemtrace_simulator_begin_saving() { begin_saving(); }
EXPORT void gpumemtrace_simulator_end_saving() { end_saving(); }

EXPORT int gpumemtrace_simulator_redirect(int descriptor) {
  return attempt([&] { redirect(descriptor); });
}

EXPORT void gpumemtrace_simulator_note_made_up(const char* head, int size) {
  attempt([&] { note_made_up({head, static_cast<size_t>(size)}); });
}

EXPORT int gpumemtrace_simulator_is_made_up(const char* head, int size) {
  bool is = false;
  attempt([&] { is = is_made_up({head, static_cast<size_t>(size)}); });
  return is;
}

EXPORT int gpumemtrace_simulator_is_checkpoint(const char* name) {
  bool is = false;
  attempt([&] {
    const Entry file = resolve(AT_FDCWD, name, true);
    is = !file.is_exempt && file.exists() && (!file.is_real() || is_checkpoint(file.path));
  });
  return is;
}

EXPORT void gpumemtrace_simulator_note_push(const char* repository) {
  attempt([&] { append_to_list(kPushes, std::string(repository) + '\n'); });
}

}  // namespace simulator::checkpoints
