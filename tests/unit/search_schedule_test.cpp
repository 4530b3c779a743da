#include "preload/recorder/search_schedule.h"

#include "tests/unit/catch.h"

using namespace gpumemtrace;
using aggregate::Occasion;

namespace {

bool with_suspects() { return true; }
bool without_suspects() { return false; }

}  // namespace

TEST_CASE("set-up, the rest of the job and failures each have their own time to search") {
  recorder::SearchSchedule schedule;
  CHECK_FALSE(schedule.start("1000"));
  schedule.note_time_spent(Occasion::kInventory, true, 400);
  CHECK(schedule.grant_seconds(Occasion::kGrowth, true, with_suspects) == 600);
  CHECK(schedule.grant_seconds(Occasion::kGrowth, false, with_suspects) == 1000);
  schedule.note_time_spent(Occasion::kGrowth, false, 1000);
  CHECK(schedule.grant_seconds(Occasion::kGrowth, false, with_suspects) == 0);
  CHECK(schedule.grant_seconds(Occasion::kFailure, false, with_suspects) == 1000);
  SECTION("and with none left, only a failure is due") {
    schedule.note_allocation(4, false);
    CHECK_FALSE(schedule.take_due(with_suspects));
    schedule.note_failure(1, 2, 3);
    CHECK(schedule.take_due(without_suspects).value_or(recorder::SearchSchedule::Due{}).device == 1);
  }
}

TEST_CASE("growth and the exit get a search only if the ledger has suspects") {
  recorder::SearchSchedule schedule;
  CHECK_FALSE(schedule.start(""));
  for (const auto has_suspects : {with_suspects, without_suspects}) {
    schedule.note_allocation(4, false);
    CHECK(schedule.take_due(has_suspects).has_value() == has_suspects());
    CHECK(schedule.grant_seconds(Occasion::kExit, false, has_suspects) == (has_suspects() ? 3 : 0));
    CHECK(schedule.grant_seconds(Occasion::kExit, true, has_suspects) == 0);
  }
}
