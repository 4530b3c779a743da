// What the simulator reads of the job: its embedded code, and CUDA_VISIBLE_DEVICES.
#include <algorithm>
#include <cstring>
#include <set>

#include "simulator/machine/identity.h"
#include "simulator/machine/settings.h"
#include "simulator/runtime/fat_binary.h"
#include "tests/fuzz/targets.h"

namespace gpumemtrace::fuzz {

// Nothing but its own header says how long a container is, so that one is true.
void fat_binaries(Input input) {
  const uint64_t header[]{0x0010'0001'ba55'ed50, input.size()};
  std::vector<char> container(sizeof header + input.size());
  memcpy(container.data(), header, sizeof header);
  std::ranges::copy(input, container.begin() + sizeof header);
  const uint64_t wrapper[]{0x1'4662'43b1, reinterpret_cast<uint64_t>(container.data())};
  const int architecture = simulator::architecture_to_run(wrapper, 89);
  expect(architecture == 89 ||
         input.find(Input(reinterpret_cast<const char*>(&architecture), sizeof architecture)) != Input::npos);
}

void visible_devices(Input input) {
  static const bool kHasDevices = setenv("GPUMEMTRACE_SIM_DEVICES", "16", 1) == 0;
  const std::vector<int> devices = simulator::devices_in(input);
  const std::set<int> different(devices.begin(), devices.end());
  expect(kHasDevices && different.size() == devices.size());
  expect(devices.empty() || (*different.begin() >= 0 && *different.rbegin() < simulator::settings().devices));
}

}  // namespace gpumemtrace::fuzz
