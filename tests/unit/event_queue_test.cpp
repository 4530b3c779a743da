#include "preload/recorder/event_queue.h"

#include <future>
#include <thread>

#include "tests/unit/catch.h"

using namespace gpumemtrace;
using namespace std::chrono_literals;

TEST_CASE("writers at a small queue lose nothing and keep their order") {
  constexpr uint32_t kThreads = 8;
  constexpr uint64_t kEach = 20'000;
  Notifier notifier;
  recorder::EventQueue queue(256, 60s, notifier);
  std::vector<std::jthread> writers;
  writers.reserve(kThreads);
  for (uint32_t thread = 0; thread < kThreads; ++thread) {
    writers.emplace_back([&, thread] {
      for (uint64_t number = 0; number < kEach; ++number) queue.push({.thread = thread, .address = number});
    });
  }
  std::vector<uint64_t> next(kThreads);
  bool in_order = true;
  while (queue.popped() < kThreads * kEach)
    queue.pop_all([&](const trace::Event& event) { in_order &= event.address == next[event.thread]++; });
  CHECK(in_order);
  CHECK(queue.dropped() == 0);
}

TEST_CASE("a reader that sleeps is woken well before the queue is full") {
  constexpr uint64_t kCapacity = 256;
  Notifier notifier;
  recorder::EventQueue queue(kCapacity, 60s, notifier);
  std::atomic<bool> has_looked = false;
  const auto sleep = [&] {
    return notifier.wait(24h, [&] {
      const bool has_work = queue.pushed() > 0;
      has_looked = true;
      return has_work;
    });
  };
  const std::future<bool> reader = std::async(std::launch::async, sleep);
  while (!has_looked) std::this_thread::yield();
  for (uint64_t number = 0; number < kCapacity / 2; ++number) queue.push({});
  CHECK(reader.wait_for(60s) == std::future_status::ready);
  notifier.notify();  // so that a failure does not hang
}

TEST_CASE("a stalled reader costs counted events, and the queue works again afterwards") {
  Notifier notifier;
  recorder::EventQueue queue(4, 1ms, notifier);
  for (uint64_t number = 0; number < 1000; ++number) queue.push({.address = number});
  CHECK(queue.dropped() == 996);
  std::vector<uint64_t> taken;
  const auto take = [&](const trace::Event& event) { taken.push_back(event.address); };
  queue.pop_all(take);
  queue.push({.address = 77});
  queue.pop_all(take);
  CHECK(taken == std::vector<uint64_t>{0, 1, 2, 3, 77});
}
