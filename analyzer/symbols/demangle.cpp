#include "analyzer/symbols/demangle.h"

#include <atomic>
#include <future>
#include <stdexcept>
#include <thread>

// What abi::__cxa_demangle is built on. That one cannot be stopped, and a symbol can double its text with
// every few letters. This one allocates nothing, so an exception may pass through it.
extern "C" int __gcclibcxx_demangle_callback(const char* symbol, void (*take)(const char*, size_t, void*),
                                             void* state);

namespace gpumemtrace::analyzer::symbols {
namespace {

std::string within_length(const std::string& symbol) try {
  const auto take = [](const char* part, size_t length, void* text) {
    constexpr size_t kLongestDemangled = 64 << 10;
    if (static_cast<std::string*>(text)->append(part, length).size() > kLongestDemangled)
      throw std::length_error("demangled");
  };
  std::string text;
  return __gcclibcxx_demangle_callback(symbol.c_str(), take, &text) == 0 ? text : symbol;
} catch (const std::length_error&) {
  return symbol;
}

// The search for a parameter pack doubles likewise, and prints nothing. Only one thread is ever left to it.
std::string within_time(const std::string& symbol) try {
  static std::atomic<bool> has_hung = false;
  if (has_hung) return symbol;
  std::packaged_task<std::string()> task([symbol] { return within_length(symbol); });
  std::future<std::string> text = task.get_future();
  std::thread worker(std::move(task));
  if (text.wait_for(std::chrono::seconds(1)) == std::future_status::ready) {
    worker.join();
    return text.get();
  }
  has_hung = true;
  worker.detach();
  return symbol;
} catch (const std::system_error&) {
  return symbol;
}

}  // namespace

std::string demangled(const std::string& symbol) {
  constexpr size_t kTooShortToHang = 100;
  // Without the prefix, a variable called "f" would become "float".
  if (!symbol.starts_with("_Z")) return symbol;
  return symbol.size() <= kTooShortToHang ? within_length(symbol) : within_time(symbol);
}

}  // namespace gpumemtrace::analyzer::symbols
