// What the report is drawn from: slices, phase spans, batches and segment maps.
#include <random>

#include "analyzer/model/slices.h"
#include "preload/aggregate/segment_map.h"
#include "tests/unit/played_job.h"
#include "tests/unit/recorded.h"

using namespace gpumemtrace;
using namespace gpumemtrace::testing;
using trace::Action;

TEST_CASE("each slice has what every site held at its highest moment") {
  for (unsigned seed = 0; seed < 4; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    Recorded recorded;
    struct State {
      std::array<int64_t, kStacks + 1> by_stack{};
      int64_t bytes = 0, blocks = 0;
    } state;
    std::map<int64_t, State> by_time;
    std::map<uint64_t, trace::Event> live;
    for (int step = 0; step < 10'000; ++step) {
      const trace::Event fresh{.stack = static_cast<trace::StackId>(1 + random() % kStacks),
                               .address = 1 + random() % 300,
                               .bytes = static_cast<int64_t>(1 + random() % 100'000)};
      const auto [entry, is_new] = live.try_emplace(fresh.address, fresh);
      recorded.apply(is_new ? fresh : trace::Event{.action = Action::kFree, .address = fresh.address});
      const int64_t sign = is_new ? 1 : -1;
      state.by_stack[entry->second.stack] += sign * entry->second.bytes;
      state.bytes += sign * entry->second.bytes;
      state.blocks += sign;
      by_time[recorded.now_ns()] = state;
      if (!is_new) live.erase(entry);
      if (random() % 200 == 0) recorded.wait(static_cast<int64_t>(random() % 1'000'000));
      if (random() % 500 == 0) recorded.commit();
    }
    const trace::Trace trace = recorded.read();
    const auto slices = analyzer::slices_of(trace, 0, trace::Layer::kTensor);
    REQUIRE(std::ssize(slices) > trace::kMostSlices / 2);
    for (const analyzer::LiveSlice& slice : slices) {
      State stored;
      for (const analyzer::Share& share : slice.shares) {
        stored.by_stack[share.site->stack] = share.bytes;
        stored.blocks += share.blocks;
      }
      const State& then = by_time.at(slice.highest_ns);
      REQUIRE(stored.by_stack == then.by_stack);
      REQUIRE(stored.blocks == then.blocks);
      const auto end = &slice == &slices.back() ? by_time.end() : by_time.lower_bound((&slice + 1)->start_ns);
      int64_t highest = then.bytes;
      for (auto at = by_time.lower_bound(slice.start_ns); at != end; ++at)
        highest = std::max(highest, at->second.bytes);
      REQUIRE(slice.highest_bytes == highest);
    }
    CHECK(slices.back().highest_bytes == state.bytes);
  }
}

TEST_CASE("a short spike keeps its owner and stays thin, and steady steps cost no rows") {
  Recorded recorded;
  for (int step = 0; step < 20'000; ++step) {
    for (trace::StackId stack = 1; stack <= 3; ++stack)
      recorded.apply({.stack = stack, .address = stack, .bytes = kMiB});
    if (step == 1000) recorded.apply({.stack = 9, .address = 9, .bytes = 64 * kMiB});
    for (const uint64_t address : {9, 3, 2, 1}) recorded.apply({.action = Action::kFree, .address = address});
  }
  const trace::Trace trace = recorded.read();
  const auto slices = analyzer::slices_of(trace, 0, trace::Layer::kTensor);
  const auto spike = std::ranges::max_element(slices, {}, &analyzer::LiveSlice::highest_bytes);
  CHECK(spike->highest_bytes == 67 * kMiB);
  CHECK(spike->shares.back().site->stack == 9);
  CHECK((spike + 1)->start_ns - spike->start_ns < recorded.now_ns() / 500);
  CHECK(trace.slice_changes.size() < 20);
}

TEST_CASE("slices stay few where every site changes in every step, and keep the peak") {
  constexpr int64_t kSites = 2000;
  std::mt19937 random(1);
  aggregate::Slices slices;
  int64_t now_ns = 0, peak_bytes = 0;
  for (int step = 0; step < 300; ++step) {
    const auto bytes = static_cast<int64_t>(1 + random() % 1000);
    peak_bytes = std::max(peak_bytes, kSites * bytes);
    for (const int64_t sign : {1, -1}) {
      for (int64_t site = 1; site <= kSites; ++site) slices.record({site, sign * bytes, sign}, ++now_ns);
    }
  }
  trace::Rows rows;
  slices.take_changes(0, trace::Layer::kTensor, rows);
  CHECK(rows.slice_changes.size() <= (1 << 17) + kSites);
  const auto highest = std::ranges::max_element(rows.slices, {}, &trace::Slice::highest_bytes);
  CHECK(highest->highest_bytes == peak_bytes);
  int64_t held_bytes = 0;
  for (const trace::SliceChange& change : rows.slice_changes)
    held_bytes += change.position <= highest->position ? change.bytes : 0;
  CHECK(held_bytes == peak_bytes);
}

TEST_CASE("spans and batches stay bounded, and count every call") {
  constexpr int64_t kCalls = 5000, kCallNs = 7000;
  Recorded recorded;
  for (int64_t call = 0; call < kCalls; ++call) {
    recorded.apply({.action = Action::kEnter, .entry = &kGenerate});
    recorded.wait(kCallNs - 1000);
    if (call % 300 == 0) recorded.commit();
    recorded.apply({.action = Action::kReturn});
    if (call == kCalls / 2) recorded.wait(1'000'000'000);
  }
  const trace::Trace trace = recorded.read();
  CHECK(trace.phase_spans.size() <= aggregate::PhaseSpans::kMostSpans);
  int64_t calls = 0, busy_ns = 0;
  for (const trace::PhaseSpan& span : trace.phase_spans) {
    calls += span.calls;
    busy_ns += span.busy_ns;
    CHECK(span.end_ns - span.start_ns < 100'000'000);
  }
  CHECK(calls == kCalls);
  CHECK(busy_ns == kCalls * kCallNs);
  CHECK(trace.batches.size() <= aggregate::Batches::kMostBatches);
  CHECK(trace.batches.size() >= aggregate::Batches::kMostBatches / 2);
  CHECK(trace.batches.back().number == kCalls);
  for (const trace::Batch& batch : trace.batches) {
    const int64_t call = batch.number - 1;
    REQUIRE(batch.start_ns == 1000 + call * (kCallNs + 1000) + (call > kCalls / 2 ? 1'000'000'000 : 0));
  }
}

TEST_CASE("a segment map joins pages, and keeps every byte when it must merge blocks") {
  constexpr int64_t kPage = 20 * kMiB, kTensors = 20'000;
  const std::vector<aggregate::Extent> segments{
      {kPage, kPage, 1, true}, {2 * kPage, kPage, 1, true}, {3 * kPage, kPage, 2}};
  std::vector<aggregate::Extent> tensors;
  tensors.reserve(kTensors + 1);
  for (uint64_t index = 0; index < kTensors; ++index) tensors.push_back({kPage + index * 2048, 512, 3});
  tensors.push_back({3 * kPage + kMiB, kMiB, 4});
  trace::Rows rows;
  aggregate::map_segments(1, segments, tensors, rows);
  REQUIRE(rows.segments.size() == 2);
  CHECK(rows.segments[0].bytes == 2 * kPage);
  CHECK(rows.segment_blocks.size() <= aggregate::kMostSegmentBlocks + 2);
  int64_t used = 0, blocks = 0;
  for (const trace::SegmentBlock& run : rows.segment_blocks) {
    used += run.used_bytes;
    blocks += run.blocks;
  }
  CHECK(used == kTensors * 512 + kMiB);
  CHECK(blocks == kTensors + 1);
  CHECK(rows.segment_blocks.back().bytes == kMiB);
  CHECK(rows.segment_blocks.back().site == 4);
}
