#include "simulator/runtime/missing_code.h"

#include <dlfcn.h>

#include <atomic>

#include "simulator/common/log.h"
#include "simulator/machine/settings.h"
#include "simulator/runtime/fat_binary.h"

namespace simulator {
namespace {

std::string other_code_in(const void* wrapper) {
  return code_for_other_cards(wrapper, settings().architecture.capability());
}

}  // namespace

bool lacks_code(const void* wrapper) { return settings().is_named && !other_code_in(wrapper).empty(); }

void report_missing_code(const void* wrapper) {
  // A library may go on launching, and a job may catch the error and try again at every step.
  static std::atomic<bool> is_reported;
  if (is_reported.exchange(true)) return;
  Dl_info file{};
  const std::string path = dladdr(wrapper, &file) ? file.dli_fname : "the program";
  const std::string text = path.substr(path.rfind('/') + 1) + " has code for " + other_code_in(wrapper);
  simulator_log("no-code", text.c_str());
}

}  // namespace simulator
