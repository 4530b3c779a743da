// What the probes' answers mean to a user, and how to fix it.
#pragma once
#include "analyzer/command/doctor/probe_runner.h"

namespace gpumemtrace::analyzer::doctor {

struct Check {
  // What is absent is not needed by every job. What is limited costs detail. What is broken stops recording.
  enum State { kWorks, kAbsent, kLimited, kBroken } state;
  std::string text;
  std::vector<std::string> details{};
  std::string fix{};
};

bool is_simulated(const Answer& driver);
bool has_gpu(const Answer& driver);

Check check_driver(const Answer& driver);
Check check_nvml(const Answer& nvml, const Answer& recording);
Check check_cupti(const Answer& system, const Answer& native, const Answer& torch);
Check check_driver_recording(const Answer& recorded, const Answer& plain);

Check check_python(const Answer& python, bool was_named);
Check check_torch(const Answer& torch, const Answer& driver);
Check check_torch_recording(const Answer& recorded);

}  // namespace gpumemtrace::analyzer::doctor
