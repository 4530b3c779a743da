#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tests/unit/catch.h"
#include "trace/liveness.h"
#include "trace/temporary_folder.h"
#include "trace/writer.h"

using namespace gpumemtrace;

TEST_CASE("a trace is seen to be written though a child had its descriptor at the first commit") {
  const TemporaryFolder folder;
  trace::Writer writer(folder.path() / "trace.db");
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) _exit(pause());
  trace::Rows rows;
  writer.commit(rows);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  CHECK(trace::has_live_writer(writer.path()));
}
