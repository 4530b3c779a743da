// The ledger's totals, and its rules for when a block ends.
#include <algorithm>
#include <random>

#include "tests/unit/catch.h"
#include "tests/unit/played_job.h"
#include "tests/unit/recorded.h"

using namespace gpumemtrace;
using namespace gpumemtrace::testing;
using trace::Action;
using trace::Event;
using trace::Layer;
using trace::Space;

TEST_CASE("folded figures equal those of a list of every block") {
  for (unsigned seed = 0; seed < 10; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    Recorded recorded;
    std::map<uint64_t, Event> live;
    std::array<int64_t, kStacks + 1> by_stack{}, at_peak{};
    int64_t total = 0, peak = 0;
    for (int step = 0; step < 10'000; ++step) {
      const Event fresh{.stack = static_cast<trace::StackId>(1 + random() % kStacks),
                        .address = 1 + random() % 300,
                        .bytes = static_cast<int64_t>(1 + random() % 100'000)};
      const auto [entry, is_new] = live.try_emplace(fresh.address, fresh);
      const int64_t change = is_new ? fresh.bytes : -entry->second.bytes;
      recorded.apply(is_new ? fresh : Event{.action = Action::kFree, .address = fresh.address});
      by_stack[entry->second.stack] += change;
      if (!is_new) live.erase(entry);
      total += change;
      if (total > peak) std::tie(peak, at_peak) = std::tie(total, by_stack);
      if (random() % 1000 == 0) recorded.commit();
    }
    const trace::Trace trace = recorded.read();
    CHECK(recorded.totals(Layer::kTensor).peak_bytes == peak);
    for (const trace::Site& site : trace.sites) {
      CHECK(site.live_bytes == by_stack[site.stack]);
      CHECK(site.bytes_at_peak == at_peak[site.stack]);
    }
    // Outside an operation, each allocation is a hit.
    int64_t hits = 0;
    for (const trace::SiteWindow& window : trace.site_windows) hits += window.hits;
    CHECK(hits == recorded.totals(Layer::kTensor).allocations);
    CHECK(std::ranges::max(trace.timeline, {}, &trace::TimelineWindow::greatest_bytes).greatest_bytes ==
          peak);
    CHECK(std::ranges::is_sorted(trace.timeline, {}, &trace::TimelineWindow::start_ns));
    CHECK(trace.timeline.back().last_bytes == total);
  }
}

TEST_CASE("a steady job's rows do not follow its length") {
  Recorded recorded;
  for (int step = 0; step < 30'000; ++step) {
    for (trace::StackId stack = 1; stack <= 5; ++stack)
      recorded.apply({.stack = stack, .address = stack, .bytes = 512});
    for (uint64_t address = 1; address <= 5; ++address)
      recorded.apply({.action = Action::kFree, .address = address});
    if (step % 1000 == 0) recorded.commit();
  }
  const trace::Trace trace = recorded.read();
  CHECK(trace.site_windows.size() <= 5 * aggregate::WindowLimits::kMost);
  CHECK(trace.timeline.size() <= aggregate::Timeline::kMaxWindows);
  CHECK(trace.stack(1).visits == 1);
  CHECK(trace.stack(5).visits == 30'000);
}

TEST_CASE("a handle lives until its last reference and mapping are gone") {
  Recorded recorded;
  for (const uint64_t handle : {1, 2}) {
    recorded.apply({.space = Space::kHandle, .address = handle, .bytes = 100});
    recorded.apply(
        {.action = Action::kMap, .space = Space::kHandle, .address = 900 + 100 * handle, .detail = handle});
    recorded.apply({.action = Action::kFree, .space = Space::kHandle, .address = handle});
  }
  recorded.apply({.action = Action::kRetain, .space = Space::kHandle, .address = 2});
  CHECK(recorded.totals(Layer::kDriver).live_bytes == 200);
  recorded.apply({.action = Action::kUnmap, .space = Space::kHandle, .address = 1000, .bytes = 200});
  CHECK(recorded.totals(Layer::kDriver).live_bytes == 100);
  recorded.apply({.action = Action::kFree, .space = Space::kHandle, .address = 2});
  CHECK(recorded.totals(Layer::kDriver).live_bytes == 0);
}

TEST_CASE("a free that arrives after its address was reused spares the new block") {
  Recorded recorded;
  recorded.apply({.space = Space::kDevice, .time_ns = 10, .address = 1, .bytes = 100});
  recorded.apply({.space = Space::kDevice, .time_ns = 30, .address = 1, .bytes = 7});
  recorded.apply({.action = Action::kFree, .space = Space::kDevice, .time_ns = 20, .address = 1});
  const trace::LayerTotals totals = recorded.totals(Layer::kDriver);
  CHECK(totals.live_bytes == 7);
  CHECK(totals.peak_bytes == 100);
  CHECK(totals.frees == 1);
}

TEST_CASE("frees at the interpreter's teardown count only if the job goes on") {
  Recorded recorded;
  recorded.apply({.address = 1, .bytes = 100});
  recorded.apply({.action = Action::kFree, .at_teardown = true, .address = 1});
  CHECK(recorded.totals(Layer::kTensor).live_bytes == 100);
  recorded.apply({.at_teardown = true, .address = 2, .bytes = 5});
  CHECK(recorded.totals(Layer::kTensor).live_bytes == 5);
}

TEST_CASE("of many failures the first and the latest are kept") {
  Recorded recorded;
  for (int64_t number = 1; number <= 500; ++number) {
    recorded.apply({.address = static_cast<uint64_t>(number), .bytes = 1});
    recorded.apply({.action = Action::kOutOfMemory, .bytes = number});
    if (number % 90 == 0) recorded.commit();
  }
  const trace::Trace trace = recorded.read();
  CHECK(trace.process.failures == 500);
  REQUIRE(trace.failures.size() == aggregate::Failures::kMostStored);
  CHECK(trace.failures.front().requested_bytes == 1);
  CHECK(trace.failures.back().requested_bytes == 500);
  CHECK(trace.holdings.back().bytes == 500);
}

TEST_CASE("a phase counts its calls, and what they left behind after the first") {
  const Report report = PlayedJob::play([](PlayedJob& job) {
    for (int call = 0; call < 6; ++call) {
      job.call(kPrepare, [&] {
        if (call == 0) job.load_model(64 * kMiB);
        job.use("scratch", 10 * kMiB);
      });
      job.call(kSave, [] {});
    }
  });
  const analyzer::PhaseSummary& prepare = report.phase(kPrepare.name);
  CHECK(prepare.phase->calls == 6);
  CHECK(prepare.net_bytes == 64 * kMiB);
  CHECK(prepare.net_bytes_after_first == 0);
  CHECK(prepare.peak_bytes == 74 * kMiB);
  CHECK(report.phase(kSave.name).phase->calls == 6);
  CHECK(report.phase(kLoad.name).phase->outer_calls == 0);
}

TEST_CASE("a hand-written evaluation is known by eval mode or by no_grad") {
  for (const Mode mode : {Mode{true, true}, Mode{true, false}, Mode{false, true}}) {
    CAPTURE(mode.eval, mode.no_grad);
    const Report report = PlayedJob::play([&](PlayedJob& job) {
      job.load_model(64 * kMiB);
      for (int epoch = 0; epoch < 3; ++epoch) {
        for (int step = 0; step < 5; ++step) job.train_step(128 * kMiB);
        for (int batch = 0; batch < 5; ++batch) job.evaluate(20 * kMiB, mode);
      }
    });
    CHECK(report.verdicts().empty());
    CHECK(report.phase("training loop").phase->calls == 3);
    CHECK(report.phase("evaluation loop").phase->calls == 3);
    CHECK(report.phase("evaluation loop").peak_bytes == (64 + 128 + 20) * kMiB);
    CHECK(report.phase("evaluation loop").net_bytes == 0);
  }
}

TEST_CASE("a tensor's free counts though its thread's clock is behind") {
  Recorded recorded;
  recorded.apply({.time_ns = 2000, .address = 1, .bytes = 512});
  recorded.apply({.action = Action::kFree, .time_ns = 1000, .address = 1});
  CHECK(recorded.totals(Layer::kTensor).live_bytes == 0);
}

TEST_CASE("a model call outside a range does not take it from the requests that have no stack") {
  static constexpr trace::EntryPoint kModelCall{"model", trace::Category::kOther, trace::Role::kModel};
  static const trace::RangeName kDecode{{"decode", trace::Category::kOther, trace::Role::kRange}};
  Recorded recorded;
  recorded.apply({.action = Action::kEnter, .entry = &kDecode});
  recorded.apply({.action = Action::kReturn, .entry = &trace::kEndOfRange});
  recorded.apply({.action = Action::kEnter, .entry = &kModelCall});
  recorded.apply({.action = Action::kReturn, .entry = &kModelCall});
  recorded.apply({.action = Action::kEnter, .entry = &kDecode});
  recorded.apply({.address = 1, .bytes = 512});
  const trace::Trace trace = recorded.read();
  REQUIRE(trace.sites.size() == 1);
  const auto phase = std::ranges::find(trace.phases, trace.sites[0].phase, &trace::Phase::id);
  REQUIRE(phase != trace.phases.end());
  CHECK(phase->name == "decode");
}
