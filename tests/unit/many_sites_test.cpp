// Jobs with more stacks than a trace has room for.
#include <random>

#include "analyzer/model/history.h"
#include "analyzer/model/site_index.h"
#include "analyzer/model/slices.h"
#include "analyzer/verdicts/leaks.h"
#include "preload/recorder/commit_allowance.h"
#include "preload/stacks/stack_tree.h"
#include "tests/unit/recorded.h"

using namespace gpumemtrace;

namespace {

// One line, reached through any number of stacks.
class ManyStacks {
 public:
  explicit ManyStacks(int64_t count) {
    std::vector<trace::Stack> stacks;
    for (int64_t id = 1; id <= count; ++id) stacks.push_back({id, 0, 1});
    ledger.add_stacks(stacks);
  }

  uint64_t allocate(trace::StackId stack, int64_t bytes) {
    ledger.apply({.stack = stack, .time_ns = ++now_, .address = ++address_, .bytes = bytes});
    return address_;
  }
  void free(uint64_t address) {
    ledger.apply({.action = trace::Action::kFree, .time_ns = ++now_, .address = address});
  }
  void fail() {
    ledger.apply({.action = trace::Action::kOutOfMemory, .stack = 1, .time_ns = ++now_, .bytes = 1});
  }

  trace::Trace read() {
    trace::Rows rows;
    rows.frames.push_back({1, "job.py", "work", 1});
    ledger.take_changes(true, rows);
    writer_.commit(rows);
    return trace::read(writer_.path(), trace::Depth::kDetail);
  }

  aggregate::Ledger ledger{false};

 private:
  TemporaryFolder folder_;
  trace::Writer writer_{folder_.path() / "trace.db"};
  int64_t now_ = 0;
  uint64_t address_ = 0;
};

}  // namespace

TEST_CASE("a trace of more leaking stacks than there are sites opens, and has the whole leak") {
  constexpr int64_t kStacks = aggregate::Accounts::kMostSites + 100, kSteps = 12,
                    kAll = kStacks * kSteps * 512;
  ManyStacks job(kStacks);
  for (int step = 0; step < kSteps; ++step) {
    for (trace::StackId stack = 1; stack <= kStacks; ++stack) job.allocate(stack, 512);
  }
  CHECK(job.ledger.take_notices().size() == 2);
  const trace::Trace trace = job.read();
  CHECK(trace.sites.size() == aggregate::Accounts::kMostSites + 1);
  CHECK(analyzer::total_of(analyzer::shares_at_peak(trace, 0, trace::Layer::kTensor)) == kAll);
  const auto leaks = analyzer::find_leaks(trace, nullptr, nullptr);
  REQUIRE(!leaks.empty());
  CHECK(leaks[0].is_certain);
  CHECK(leaks[0].finding.bytes >= int64_t{aggregate::Accounts::kMostSites} * kSteps * 512);
  CHECK(leaks[0].finding.bytes <= kAll);
}

TEST_CASE("among thousands of caches and lines of their loop, only the leak is one") {
  constexpr trace::StackId kEach = 3000, kLeak = 2 * kEach + 1;
  ManyStacks job(kLeak);
  for (int step = 0; step < 30; ++step) {
    for (trace::StackId stack = 1; stack <= kEach; ++stack) {
      job.free(job.allocate(stack, 1 << 20));
      if (step < 15) job.allocate(kEach + stack, 1 << 20);
    }
    job.allocate(kLeak, 1 << 20);
  }
  const trace::Trace trace = job.read();
  const auto leaks = analyzer::find_leaks(trace, nullptr, nullptr);
  REQUIRE(std::ranges::count(leaks, true, &analyzer::Leak::is_certain) == 1);
  CHECK(leaks[0].finding.bytes == 30 << 20);

  SECTION("and the slices that are shown keep the peak, and add up") {
    for (trace::StackId round = 0; round < 500; ++round) {
      job.free(job.allocate(1, round == 77 ? 1 << 30 : 1));
      for (int busy = 0; busy < 1000; ++busy) job.free(job.allocate(1, 1));
    }
    const trace::Trace longer = job.read();
    const auto slices = analyzer::slices_of(longer, 0, trace::Layer::kTensor);
    CHECK(slices.size() < longer.slices.size());
    for (const auto& slice : slices) CHECK(analyzer::total_of(slice.shares) == slice.highest_bytes);
    CHECK(std::ranges::max(slices, {}, &analyzer::LiveSlice::highest_bytes).highest_bytes ==
          analyzer::totals_of(longer, 0, trace::Layer::kTensor)->peak_bytes);
  }
}

TEST_CASE("where very much is live, the first failures and the last are stored") {
  constexpr trace::StackId kStacks = 70'000;
  ManyStacks job(kStacks);
  for (trace::StackId stack = 1; stack <= kStacks; ++stack) job.allocate(stack, 512);
  for (int failure = 0; failure < 64; ++failure) {
    job.allocate(1, 512);
    job.fail();
  }
  const trace::Trace trace = job.read();
  CHECK(trace.process.failures == 64);
  CHECK(trace.failures.front().allocated_bytes == int64_t{kStacks + 1} * 512);
  CHECK(trace.failures.back().allocated_bytes == int64_t{kStacks + 64} * 512);
}

TEST_CASE("the writer knows when readers would refuse its trace") {
  const TemporaryFolder folder;
  trace::Writer writer(folder.path() / "trace.db");
  const auto commit_text = [&](int64_t id) {
    trace::Rows rows;
    rows.notices.push_back({id, std::string(4 << 20, 'x')});
    writer.commit(rows);
    return writer.is_within_read_limit();
  };
  int64_t id = 1;
  for (; id <= 60; ++id) REQUIRE(commit_text(id));
  for (int again = 0; again < 5; ++again) REQUIRE(commit_text(1));
  for (; id <= 63; ++id) REQUIRE(commit_text(id));
  CHECK(trace::read(writer.path()).notices.size() == 63);
  CHECK(!commit_text(id));
  CHECK_THROWS_AS(trace::read(writer.path()), trace::Error);
}

TEST_CASE("no stack gets deeper than readers accept") {
  stacks::StackTree tree;
  const auto name = [](const stacks::RawFrame&) { return stacks::NamedFrame{{.file = "job.py"}}; };
  int depth = 0;
  for (trace::StackId node = trace::kNoStack; depth < 5000; ++depth) {
    node = tree.child(node, {}, name, stacks::StackTree::Length::kWhole);
    if (node == trace::kNoStack) break;
  }
  CHECK(depth == trace::kDeepestStack);
}

TEST_CASE("only commits of very many sites have to wait") {
  constexpr int64_t kSecond = 1'000'000'000;
  recorder::CommitAllowance allowance;
  trace::Rows rows;
  rows.sites.resize(4000);
  int64_t now = 10 * kSecond;
  for (; now < 100 * kSecond; now += kSecond / 7) {
    REQUIRE(allowance.has_room(now));
    allowance.spend(rows, now);
  }
  rows.sites.resize(70'000);
  allowance.spend(rows, now);
  CHECK(!allowance.has_room(now + 6 * kSecond));
  CHECK(allowance.has_room(now + 8 * kSecond));
}

TEST_CASE("an index finds the sites that a search through all would") {
  std::mt19937 random(0);
  const auto some_site = [&] {
    const auto first = static_cast<int64_t>(random() % 200);
    return trace::Site{.first_allocation = first,
                       .last_allocation = first + static_cast<int64_t>(random() % 20)};
  };
  for (size_t count = 0; count < 40; ++count) {
    std::vector<trace::Site> sites(count);
    std::ranges::generate(sites, some_site);
    std::set<const trace::Site*> left;
    for (const trace::Site& site : sites) left.insert(&site);
    analyzer::SiteIndex index({left.begin(), left.end()});
    for (int question = 0; question < 30; ++question) {
      const trace::Site asked = some_site();
      const auto overlaps = [&](const trace::Site* site) { return analyzer::overlap(*site, asked); };
      const size_t expected = std::erase_if(left, overlaps);
      REQUIRE(index.overlaps(asked) == (expected > 0));
      const auto taken = index.take_overlapping(asked);
      REQUIRE(taken.size() == expected);
      REQUIRE(std::ranges::all_of(taken, overlaps));
    }
  }
}
