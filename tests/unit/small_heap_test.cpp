#include "preload/system/small_heap.h"

#include <cstring>
#include <random>
#include <span>
#include <string_view>
#include <thread>
#include <vector>

#include "tests/unit/catch.h"

using namespace gpumemtrace;

TEST_CASE("the small heap leaves to malloc what it cannot hold, and what is not its own") {
  SmallHeap heap;
  int other = 0;
  CHECK(heap.allocate(1) == nullptr);
  CHECK_FALSE(heap.release(nullptr));
  std::vector<char> memory(SmallHeap::kBytes);
  heap.open(memory.data());
  CHECK(heap.allocate(SmallHeap::kLargestBlock + 1) == nullptr);
  CHECK_FALSE(heap.release(&other));
  CHECK_FALSE(heap.release(nullptr));

  void* last = nullptr;
  size_t taken = 0;
  for (void* block = nullptr; (block = heap.allocate(SmallHeap::kLargestBlock)); last = block) ++taken;
  CHECK(taken * SmallHeap::kLargestBlock == SmallHeap::kBytes);
  CHECK(heap.allocate(1) == nullptr);
  CHECK_FALSE(heap.release(static_cast<char*>(last) + SmallHeap::kLargestBlock));
  CHECK(heap.release(last));
  CHECK(heap.allocate(SmallHeap::kLargestBlock) == last);
}

TEST_CASE("blocks of the small heap are aligned, and each is one thread's alone") {
  // With one size, all threads meet on one list.
  const size_t largest = GENERATE(size_t{16}, SmallHeap::kLargestBlock);
  SmallHeap heap;
  std::vector<char> memory(SmallHeap::kBytes);
  heap.open(memory.data());
  std::atomic<int> faults = 0;
  const auto churn = [&](char mark) {
    std::mt19937 random(mark);
    std::vector<std::span<char>> blocks(largest);
    for (int turn = 0; turn < 30'000; ++turn) {
      std::span<char>& block = blocks[random() % blocks.size()];
      faults +=
          std::string_view(block.data(), block.size()).find_first_not_of(mark) != std::string_view::npos;
      if (block.data()) faults += !heap.release(block.data());
      const size_t bytes = random() % (largest + 1);
      auto* fresh = static_cast<char*>(heap.allocate(bytes));
      faults += !fresh || reinterpret_cast<uintptr_t>(fresh) % alignof(std::max_align_t);
      if (!fresh) return;
      block = {static_cast<char*>(memset(fresh, mark, bytes)), bytes};
    }
  };
  {
    const std::jthread first(churn, 'a'), second(churn, 'b'), third(churn, 'c'), fourth(churn, 'd');
  }
  CHECK(faults == 0);
}
