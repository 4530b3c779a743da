// The loops in which a process's iterations can be counted, for an axis that does not depend on the machine's
// speed.
#pragma once
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

// One loop of the program, through whichever calls it was reached.
struct CountedLoop {
  const trace::Frame* frame;  // its statement or, if it is inferred, a line that allocates in it; may be null
  int64_t iterations = 0;
  std::vector<const trace::Loop*> rows{};
  std::vector<const trace::Site*> sites{};  // in the place of rows; each is in use after the one before
  bool has_leak = false;                    // the process's largest is counted in it

  bool is_inferred() const { return rows.empty(); }
  // Whether it iterated often enough to be taken for the job's loop.
  bool is_telling() const;
};

// That in which a leak is counted comes first, and then the main loop. The inferred follow the recorded.
std::vector<CountedLoop> loops_of(const Summary& summary, const ProcessSummary& process);

// The first of those that is telling.
std::optional<CountedLoop> leading_loop(const Summary& summary, const ProcessSummary& process);

// When iterations began, rising in number up to the loop's count; in a long job, every so many.
std::vector<trace::Batch> marks_of(const trace::Trace& trace, const CountedLoop& loop);

}  // namespace gpumemtrace::analyzer
