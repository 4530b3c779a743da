#include "preload/agent/start.h"

#include <dlfcn.h>
#include <link.h>

#include <cerrno>
#include <string>

#include "embedded/agent_boot.h"
#include "embedded/agent_files.h"
#include "preload/agent/callbacks.h"
#include "preload/agent/functions.h"
#include "preload/agent/inspection_thread.h"
#include "preload/agent/reports.h"
#include "preload/agent/requests.h"
#include "preload/agent/searches.h"
#include "preload/agent/watch.h"
#include "preload/cpython/bytecode.h"
#include "preload/holders/exit_callbacks.h"
#include "preload/holders/gradients.h"
#include "preload/metadata/torch_check.h"
#include "preload/recorder/recorder.h"
#include "preload/stacks/python_frames.h"
#include "preload/system/grad_mode.h"
#include "preload/system/loader.h"
#include "preload/system/node_numbers.h"
#include "trace/environment.h"

namespace gpumemtrace::agent {
namespace {

// Python's own calls the job's audit hooks.
uintptr_t id(Object* object) { return reinterpret_cast<uintptr_t>(object); }

// For a process that uses no GPU, and yet decides what others put on one.
void start_recording() { recorder::context_was_tried(); }

// For python/agent/native.py.
Object* native_functions() {
#define ADD(name) add_function<name>(functions, #name)
  using cpython::describe_opcode, cpython::finish_opcodes, cpython::keep_gil, cpython::share_gil;
  using holders::guard_gradient, holders::register_exit_callback;
  using recorder::add_lasting_fact, recorder::add_notice, recorder::commit_now, recorder::is_recording;
  Object* functions = python.build("{}");
  const bool has_all =
      functions && ADD(id) && ADD(watch) && ADD(start_budget) && ADD(grant_ns) && ADD(note_time_spent) &&
      ADD(set_callbacks) && ADD(set_error_filter) && ADD(turn_off) && ADD(observe_cuda) &&
      ADD(observe_failure) && ADD(is_recording) && ADD(add_notice) && ADD(add_lasting_fact) &&
      ADD(commit_now) && ADD(run_on_own_thread) && ADD(wait_for_inspection) && ADD(keep_gil) &&
      ADD(share_gil) && ADD(add_label) && ADD(add_module) && ADD(add_fact) && ADD(submit_inventory) &&
      ADD(report_holders) && ADD(list_holders) && ADD(offer_search) && ADD(register_exit_callback) &&
      ADD(describe_opcode) && ADD(finish_opcodes) && ADD(guard_gradient) && ADD(start_recording);
#undef ADD
  return has_all ? functions : nullptr;
}

constinit std::atomic<bool> parent_was_recorded{false};

void before_fork() { parent_was_recorded = recorder::is_recording(); }

// A fork of a recorded process is not recorded. Without a GIL, it can also find the agent's objects locked.
void after_fork_in_child() {
  forget_inspection_in_child();
  if (parent_was_recorded) turn_off();
}

bool boot() {
  constexpr int kFileInput = 257;
  Object* globals =
      python.build("{sOss}", "__builtins__", python.builtins(), "__name__", "gpumemtrace.agent.boot");
  Object* code =
      python.compile(std::string(embedded::agent_boot()).c_str(), "<gpumemtrace>/boot.py", kFileInput);
  if (!globals || !code || !python.evaluate(code, globals, globals)) return false;
  Object* start = python.get_item(globals, "start");
  python.call_function = vectorcall_of(start);
  return python.call(start, "(sN)", std::string(embedded::agent_files()).c_str(), native_functions());
}

// Other packages have a _C too.
bool is_torch(void* extension) {
  if (loader::symbol(extension, grad_mode::kIsEnabled)) return true;
  const link_map* map = nullptr;
  return extension != RTLD_DEFAULT && extension != RTLD_NEXT &&
         dlinfo(extension, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 &&
         std::string_view(map->l_name).find("/torch/_C.") != std::string_view::npos;
}

// A recording checks what is loaded when it starts, and a job can use CUDA before it imports PyTorch.
void check_late_imports() {
  if (!recorder::is_recording()) return;
  if (const auto notice = recorder::check_torch_hooks()) recorder::add_notice(notice->c_str());
  if (stacks::PythonFrames::found_no_interpreter())
    recorder::add_notice(
        "Python was started after CUDA, so allocations get native stacks and no Python lines");
}

void start_agent(void* extension) {
  if (!grad_mode::bind(extension))
    recorder::add_notice(
        "this PyTorch does not say when gradients are off, so evaluation may pass for training");
  node_numbers::bind(extension);
  pthread_atfork(before_fork, nullptr, after_fork_in_child);
  FrameHider hider;
  hider.hide();
  const bool has_booted = boot();
  hider.restore();
  if (has_booted) return;
  // Ctrl-C is for the job, which gets it again.
  if (python.error_matches(*python.keyboard_interrupt)) python.interrupt();
  python.clear_error();
  recorder::add_notice("the agent could not start, so there are no phases, kinds or holders");
}

}  // namespace

void start_if_in_torch(void* extension) noexcept try {
  static constinit bool has_started = false;
  const int saved_errno = errno;
  if (!has_started && is_torch(extension)) {
    check_late_imports();
    if (flag("GPUMEMTRACE_AGENT", true) && python.bind() && python.holds_gil() &&
        python.get_item(python.modules(), "torch")) {
      has_started = true;
      start_agent(extension);
    }
  }
  errno = saved_errno;
} catch (const std::bad_alloc&) {
  recorder::add_notice("no memory to start the agent");
}

}  // namespace gpumemtrace::agent
