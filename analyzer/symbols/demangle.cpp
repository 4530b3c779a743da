#include "analyzer/symbols/demangle.h"

#include <stdexcept>

// What abi::__cxa_demangle is built on. That one cannot be stopped, and a symbol can double its text with
// every few letters. This one allocates nothing, so an exception may pass through it.
extern "C" int __gcclibcxx_demangle_callback(const char* symbol, void (*take)(const char*, size_t, void*),
                                             void* state);

namespace gpumemtrace::analyzer::symbols {

std::string demangled(const std::string& symbol) try {
  const auto take = [](const char* part, size_t length, void* text) {
    constexpr size_t kLongestDemangled = 64 << 10;
    if (static_cast<std::string*>(text)->append(part, length).size() > kLongestDemangled)
      throw std::length_error("demangled");
  };
  std::string text;
  // Without the prefix, a variable called "f" would become "float".
  return symbol.starts_with("_Z") && __gcclibcxx_demangle_callback(symbol.c_str(), take, &text) == 0 ? text
                                                                                                     : symbol;
} catch (const std::length_error&) {
  return symbol;
}

}  // namespace gpumemtrace::analyzer::symbols
