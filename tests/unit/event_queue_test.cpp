#include "preload/recorder/event_queue.h"

#include <thread>

#include "tests/unit/catch.h"

using namespace gpumemtrace;
using namespace std::chrono_literals;

TEST_CASE("writers at a small queue lose nothing and keep their order") {
  constexpr uint32_t kThreads = 8;
  constexpr uint64_t kEach = 20'000;
  Bell bell;
  recorder::EventQueue queue(256, 60s, bell);
  std::vector<std::jthread> writers;
  writers.reserve(kThreads);
  for (uint32_t thread = 0; thread < kThreads; ++thread) {
    writers.emplace_back([&, thread] {
      for (uint64_t number = 0; number < kEach; ++number) queue.push({.thread = thread, .address = number});
    });
  }
  std::vector<uint64_t> next(kThreads);
  bool in_order = true;
  for (trace::Event event; queue.popped() < kThreads * kEach;) {
    if (queue.pop(event)) in_order &= event.address == next[event.thread]++;
  }
  CHECK(in_order);
  CHECK(queue.dropped() == 0);
}

TEST_CASE("a stalled reader costs counted events, and the queue works again afterwards") {
  Bell bell;
  recorder::EventQueue queue(4, 1ms, bell);
  for (uint64_t number = 0; number < 1000; ++number) queue.push({.address = number});
  CHECK(queue.dropped() == 996);
  trace::Event event;
  while (queue.pop(event)) {
  }
  CHECK(event.address == 3);
  queue.push({.address = 77});
  REQUIRE(queue.pop(event));
  CHECK(event.address == 77);
}
