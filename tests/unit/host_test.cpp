#include "preload/monitor/host.h"

#include <fstream>

#include "tests/unit/catch.h"
#include "trace/consistency.h"
#include "trace/temporary_folder.h"

TEST_CASE("made-up figures in /proc do not make a trace unreadable") {
  using namespace gpumemtrace;
  const TemporaryFolder root;
  create_directory(root.path() / "proc");
  std::ofstream(root.path() / "proc/meminfo")
      << "MemTotal: 9223372036854775807 kB\nSwapTotal: 9223372036854775807 kB\nMemAvailable: 8 kB\nSwapFree: "
         "-9 kB\n";
  trace::Rows rows;
  rows.host_memory.push_back(monitor::Host(root.path()).read().value_or(trace::HostMemory{}));
  CHECK(rows.host_memory[0].available_bytes == 8192);
  CHECK_NOTHROW(trace::check_consistency(rows));
}
