#include "preload/aggregate/blocks.h"

#include <map>
#include <random>

#include "tests/unit/catch.h"

using namespace gpumemtrace;

TEST_CASE("the table of blocks holds exactly the live ones, whether or not addresses come back") {
  const uint64_t addresses = GENERATE(500, 1 << 30);
  std::mt19937_64 random(addresses);
  aggregate::Blocks blocks;
  std::map<uint64_t, int64_t> live;
  int faults = 0;
  for (int64_t bytes = 1; bytes <= 40'000; ++bytes) {
    const uint64_t address = random() % addresses * 512;
    aggregate::Block& block = blocks.claim(address);
    faults += block.is_live() != live.contains(address);
    block = {.site = 1, .bytes = bytes};
    live[address] = bytes;

    const auto freed = live.lower_bound(random() % addresses * 512);
    if (bytes % 8 == 0 || freed == live.end()) continue;
    aggregate::Block* found = blocks.find(freed->first);
    if (!found || found->bytes != freed->second) FAIL("a live block is lost");
    blocks.remove(*found);
    faults += blocks.find(freed->first) != nullptr;
    live.erase(freed);
  }
  CHECK(faults == 0);
  CHECK(blocks.size() == std::ssize(live));
  std::map<uint64_t, int64_t> listed;
  for (const auto& [address, block] : blocks.all()) listed[address] = block.bytes;
  CHECK((listed == live));
}

TEST_CASE("the places of freed blocks are used again for other addresses") {
  aggregate::Blocks blocks;
  std::map<const aggregate::Block*, int> uses;
  for (uint64_t address = 0; address < 50'000; ++address) {
    aggregate::Block& block = blocks.claim(address);
    block.site = 1;
    ++uses[&block];
    blocks.remove(block);
  }
  CHECK(uses.size() < 10'000);
}
