#include "analyzer/output/io/progress_bar.h"

#include <fmt/format.h>
#include <unistd.h>

#include "trace/environment.h"

namespace gpumemtrace::analyzer {

void show_progress(size_t done, size_t all) {
  constexpr size_t kFewestTraces = 32, kWidth = 30;
  if (all < kFewestTraces || !isatty(STDERR_FILENO) || variable("TERM") == "dumb") return;
  // It erases the line first and returns to its start, so that whatever comes next replaces it.
  const std::string bar = fmt::format("reading {} traces [{:<{}}] {:3}%\r", all,
                                      std::string(kWidth * done / all, '#'), kWidth, 100 * done / all);
  fputs(("\x1b[K" + (done < all ? bar : "")).c_str(), stderr);
}

}  // namespace gpumemtrace::analyzer
