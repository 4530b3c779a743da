// The command and the recorder speak through the environment, and must read it alike.
#pragma once
#include <cstdlib>
#include <string>

namespace gpumemtrace {

// Empty if it is not set.
inline std::string variable(const char* name) {
  const char* value = getenv(name);
  return value ? value : "";
}

}  // namespace gpumemtrace
