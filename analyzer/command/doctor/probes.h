// What `gpumemtrace probe NAME` does for the doctor. Each runs in a process of its own, because a broken
// driver can crash or hang its caller.
#pragma once
#include <string>

namespace gpumemtrace::analyzer::doctor {

// A probe prints each thing that it learns at once, as this word, a key, a space and a value.
constexpr std::string_view kFindingMark = "found: ";

// What the probe "allocate" takes from the driver.
constexpr size_t kProbeBytes = 2 << 20;

// "driver", "nvml", "cupti" or "allocate". False if it is none of them.
bool probe(const std::string& name);

// The same for Python: scripts that tell of the interpreter, and of PyTorch while they allocate a tensor.
extern const char* const kPythonProbe;
extern const char* const kTorchProbe;

}  // namespace gpumemtrace::analyzer::doctor
