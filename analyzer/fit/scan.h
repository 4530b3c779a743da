// All the runs that answer a question.
#pragma once
#include <deque>
#include <functional>

#include "analyzer/fit/trial.h"

namespace gpumemtrace::analyzer {

// What was found for one combination of the listed values. Both runs were on the card.
struct Result {
  Settings listed;
  Trial* best = nullptr;  // the largest that fitted
  Trial* next = nullptr;  // the smallest that did not, or of which that is unknown
  bool is_settled = false;

  FitAnswer answer() const;
  // Why it is unknown, or why it fails if that is not for want of memory.
  Words reasons() const { return next && !(best && is_settled) ? next->fit.reasons : Words(); }
  // The run that shows the answer. Null if none was made.
  Trial* shown() const { return best ? best : next; }
};

struct Scan {
  std::deque<Trial> trials{};
  std::vector<Result> results{};
  const Trial* without_limit = nullptr;  // if nothing is varied
  const Trial* error = nullptr;          // which ended the scan
  bool was_interrupted = false;

  bool is_complete() const { return !error && !was_interrupted; }
  FitAnswer answer() const;
};

struct Watcher {
  std::function<void(size_t number, const Settings&, bool has_limit)> before;
  std::function<void(const Trial&)> after;
};

Scan scan(const Question& question, const Watcher& watcher);

}  // namespace gpumemtrace::analyzer
