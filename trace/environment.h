// The command and the recorder speak through the environment, and must read it alike.
#pragma once
#include <cstdlib>
#include <string>
#include <vector>

namespace gpumemtrace {

// Empty if it is not set.
inline std::string variable(const char* name) {
  const char* value = getenv(name);
  return value ? value : "";
}

bool flag(const char* name, bool unless_given);

// A warning for each GPUMEMTRACE_ variable that nothing reads, and for each flag that is neither yes nor no.
std::vector<std::string> find_mistyped_variables();

}  // namespace gpumemtrace
