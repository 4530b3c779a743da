#include "preload/recorder/recurrences.h"

#include <vector>

#include "preload/recorder/search_schedule.h"
#include "preload/system/job_thread.h"
#include "tests/unit/catch.h"

using namespace gpumemtrace;

namespace {

// The hits, counted from 1, after which a check was wanted. Each is one operation with these stacks.
std::vector<int> checks_in(recorder::Recurrences& recurrences, int hits,
                           const std::vector<trace::StackId>& stacks, bool has_doubled = false) {
  std::vector<int> checks;
  ++job_thread.operations;
  for (int hit = 1; hit <= hits; ++hit) {
    ++recorder::operations_begun;
    for (const trace::StackId& stack : stacks) {
      if (has_doubled && &stack == &stacks.back()) recorder::search_schedule.note_doubled_site();
      recurrences.count(stack);
    }
    if (recorder::search_schedule.take_due([] { return true; })) checks.push_back(hit);
  }
  --job_thread.operations;
  return checks;
}

}  // namespace

TEST_CASE("a loop is checked for growth each time that it has run twice as often") {
  recorder::Recurrences recurrences;
  const std::vector<int> doublings{4, 8, 16, 32, 64, 128, 256};
  CHECK(checks_in(recurrences, 300, {1, 2, 2, 3}) == doublings);
  SECTION("and so is one that begins late") { CHECK(checks_in(recurrences, 300, {4, 5}) == doublings); }
  SECTION("and a line that joins it") {
    CHECK(checks_in(recurrences, 40, {1, 2, 3, 4}) == std::vector{4, 8, 16, 32});
  }
  SECTION("and a line that ran once before, and then comes back") {
    checks_in(recurrences, 1, {1, 2, 3, 4});
    checks_in(recurrences, 100, {1, 2, 3});
    CHECK(checks_in(recurrences, 40, {1, 2, 3, 4}) == std::vector{3, 7, 15, 31});
  }
  SECTION("and whenever the ledger has seen a site double") {
    CHECK(checks_in(recurrences, 2, {1, 2}, true) == std::vector{1, 2});
  }
}
