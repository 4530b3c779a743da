// The verdicts other than leaks, each beside its innocent twin.
#include "tests/unit/catch.h"
#include "tests/unit/played_job.h"

using namespace gpumemtrace;
using namespace gpumemtrace::testing;
using trace::Kind;

namespace {

// Weights, Adam's state, the activations and one layer's gradients: the peak is as backward begins.
constexpr int64_t kSteadyPeak = (64 + 128 + 128 + 8) * kMiB;

void train(PlayedJob& job, int steps = 10) {
  for (int step = 0; step < steps; ++step) job.train_step(128 * kMiB);
}

// Ten steps, something else, and ten more.
Report interrupted(const PlayedJob::Script& between, int64_t capacity = kNoLimit) {
  return PlayedJob::play(
      [&](PlayedJob& job) {
        job.load_model(64 * kMiB);
        train(job);
        between(job);
        train(job);
      },
      capacity);
}

PlayedJob::Script saving(int copies) {
  return [copies](PlayedJob& job) {
    job.call(kSave, [&] {
      Tensors state;
      while (std::ssize(state) < copies) state.push_back(job.allocate({"upcast", 32 * kMiB}));
      job.free_all(state);
    });
  };
}

PlayedJob::Script training(int64_t weights, int64_t activations,
                           std::map<std::string, std::string> facts = {}) {
  return [=, facts = std::move(facts)](PlayedJob& job) {
    job.facts = facts;
    job.load_model(weights);
    for (int step = 0; step < 10; ++step) job.train_step(activations);
  };
}

bool has_remedy(const analyzer::Finding& finding, std::string_view id) {
  return std::ranges::any_of(finding.remedies,
                             [&](const analyzer::Remedy& remedy) { return name_of(remedy.id) == id; });
}

}  // namespace

TEST_CASE("a checkpoint that takes far more than training is a spike") {
  CHECK(interrupted(saving(2)).verdicts().empty());

  const Report fell_back = interrupted(saving(16));
  REQUIRE(fell_back.verdicts() == "spike at upcast");
  CHECK(fell_back.findings[0].bytes == (64 + 128 + 512) * kMiB - kSteadyPeak);
  CHECK(fell_back.findings[0].phase == fell_back.phase(kSave.name).phase->id);

  // The seventh copy is refused.
  const Report failed = interrupted(saving(16), 400 * kMiB);
  REQUIRE(failed.verdicts() == "spike at upcast");
  CHECK(failed.findings[0].explains_failure);
  CHECK(failed.findings[0].bytes == (64 + 128 + 7 * 32) * kMiB - kSteadyPeak);
  CHECK(failed.figure(failed.findings[0], "steady_peak_bytes") == kSteadyPeak);
}

TEST_CASE("one batch that is far larger than the others is a spike") {
  CHECK(interrupted([](PlayedJob& job) { job.train_step(160 * kMiB); }).verdicts().empty());
  const auto long_batch = [](PlayedJob& job) { job.train_step(1024 * kMiB); };
  const Report report = interrupted(long_batch);
  REQUIRE(report.verdicts() == "spike at layer");
  CHECK(report.findings[0].bytes == (1024 - 128) * kMiB);
  CHECK(interrupted(long_batch, 600 * kMiB).verdicts() == "spike at layer");
}

TEST_CASE("the shortfall is that of the same job with no limit, or is said to be a lower bound") {
  const auto script = training(256 * kMiB, 512 * kMiB);
  const Report unlimited = PlayedJob::play(script);
  CHECK(unlimited.verdicts().empty());
  REQUIRE(unlimited.peak_bytes() == (256 + 512 + 512 + 32) * kMiB);
  // It fails in the first forward, backward and step, and in the second forward and backward.
  for (const int64_t limit : {500, 780, 900, 1100, 1300}) {
    CAPTURE(limit);
    const Report report = PlayedJob::play(script, limit * kMiB);
    REQUIRE(report.findings.size() == 1);
    CHECK(report.findings[0].verdict == analyzer::Verdict::kDoesNotFit);
    const int64_t shortfall = unlimited.peak_bytes() - limit * kMiB;
    CHECK(report.failure().is_estimated == (limit >= 780));
    CHECK(report.findings[0].bytes <= shortfall);
    if (report.failure().is_estimated) CHECK(report.findings[0].bytes == shortfall);
  }
}

TEST_CASE("a job that does not fit is told its kinds, and whether a smaller batch could help") {
  const Report by_model =
      PlayedJob::play(training(512 * kMiB, 8 * kMiB, {{"batch_shape", "8x128"}}), 1536 * kMiB);
  const Report by_batch =
      PlayedJob::play(training(8 * kMiB, 2048 * kMiB, {{"batch_shape", "8x128"}}), 1600 * kMiB);
  for (const Report* report : {&by_model, &by_batch}) REQUIRE(report->findings.size() == 1);
  for (const Kind kind : {Kind::kParameters, Kind::kGradients, Kind::kOptimizer})
    CHECK(by_model.failure().kinds.bytes(kind) == 512 * kMiB);
  // The peak would come as the second backward ends, with one layer's activations left.
  CHECK(by_model.failure().shortfall_bytes() == (512 + 512 + 1024 + 1 - 1536) * kMiB);
  // The cheapest that is enough comes first. The state has 8 bits and a scale for each 256 values.
  const analyzer::Remedy& first = by_model.findings[0].remedies.at(0);
  CHECK(name_of(first.id) == "smaller-optimizer");
  CHECK(first.saves_bytes == (1024 - 256 - 4) * kMiB);
  CHECK(first.is_enough == true);
  for (const analyzer::Remedy& remedy : by_batch.findings[0].remedies) CHECK(remedy.is_enough != true);
  CHECK_FALSE(has_remedy(by_model.findings[0], "smaller-batch"));
  CHECK(by_batch.failure().kinds.bytes(Kind::kActivations) == 1536 * kMiB);
  CHECK(has_remedy(by_batch.findings[0], "smaller-batch"));
}

TEST_CASE("a failure that the job survives is listed, and is no alarm") {
  const Report report = PlayedJob::play(
      [](PlayedJob& job) {
        job.load_model(64 * kMiB);
        CHECK_THROWS_AS(job.train_step(8192 * kMiB), OutOfMemory);
        CHECK_THROWS_AS(job.train_step(4096 * kMiB), OutOfMemory);
        train(job);
      },
      400 * kMiB);
  CHECK(report.verdicts().empty());
  CHECK(report.processes[0].failures.size() == 2);
  CHECK_FALSE(report.processes[0].fatal_failure());
}

TEST_CASE("a request is refused for fragmentation only if enough is free inside the segments") {
  const auto pin = [](int64_t request) {
    return PlayedJob::play(
        [&](PlayedJob& job) {
          job.call(kLoad, [&] {
            for (int segment = 0; segment < 8; ++segment)
              job.allocate({.line = "pin",
                            .bytes = 4 * kMiB,
                            .address = job.reserve("scratch", 64 * kMiB) + 20 * kMiB});
          });
          job.allocate({"request", request});
        },
        512 * kMiB);
  };
  const Report report = pin(100 * kMiB);
  REQUIRE(report.verdicts() == "fragmentation at pin");
  CHECK(report.figure(report.findings[0], "free_bytes") == 8 * (60 * kMiB));
  CHECK(report.figure(report.findings[0], "largest_free_bytes") == 40 * kMiB);
  CHECK(has_remedy(report.findings[0], "expandable-segments"));
  CHECK(pin(500 * kMiB).verdicts() == "does-not-fit at request");
}

TEST_CASE("reserving several times the tensors is fragmentation, and no leak of segments") {
  const auto reserve = [](int segments) {
    return PlayedJob::play([&](PlayedJob& job) {
      for (int64_t size = 64; size < 64 + segments; ++size)
        job.free(job.allocate(
            {.line = "input", .bytes = size * kMiB, .address = job.reserve("input", size * kMiB)}));
    });
  };
  CHECK(reserve(2).verdicts().empty());
  CHECK(reserve(12).verdicts() == "fragmentation at input");
}

TEST_CASE("gathering a spread model on one GPU is a misplacement") {
  const auto prepare = [](int8_t moved) {
    return PlayedJob::play(
        [&](PlayedJob& job) {
          Tensors shards;
          for (int8_t device = 0; device < 4; ++device)
            shards.push_back(job.allocate({.line = "spread", .bytes = 100 * kMiB, .device = device}));
          job.call(kPrepare, [&] {
            for (int device = 1; device <= moved; ++device)
              job.free(std::exchange(shards[device], job.allocate({"move", 100 * kMiB})));
          });
        },
        350 * kMiB);
  };
  CHECK(prepare(0).verdicts().empty());
  CHECK(prepare(2).verdicts() == "misplacement at move");
  const Report report = prepare(3);
  REQUIRE(report.verdicts() == "misplacement at move");
  CHECK(report.findings[0].explains_failure);
  std::vector<int64_t> after;
  for (const analyzer::DeviceChange& change : report.findings[0].devices) {
    CHECK(change.before_bytes == 100 * kMiB);
    after.push_back(change.after_bytes / kMiB);
  }
  CHECK(after == std::vector<int64_t>{300, 0, 0, 100});
}

TEST_CASE("a saving that is turned on and saves nothing is ineffective") {
  const auto with = [](const std::string& fact, const std::string& value) {
    return PlayedJob::play(training(64 * kMiB, 512 * kMiB, {{fact, value}}));
  };
  CHECK(with("checkpointing_modules", "0").verdicts().empty());
  CHECK(with("checkpointing_modules", "8").verdicts() == "ineffective at layer");
  CHECK(with("shard_ranks", "2").verdicts().empty());
  const Report report = with("shard_ranks", "1");
  REQUIRE(report.findings.size() == 1);
  CHECK(report.findings[0].verdict == analyzer::Verdict::kIneffective);
  CHECK(report.findings[0].bytes == (64 + 64 + 128) * kMiB / 2);
}

TEST_CASE("a large block that stays through the last iteration is retained") {
  const auto free_after = [](int steps) {
    return PlayedJob::play([&](PlayedJob& job) {
      job.load_model(64 * kMiB);
      const Address state = job.allocate({"resume", 100 * kMiB, "checkpoint['model']"});
      train(job, steps);
      job.free(state);
      train(job, 20 - steps);
    });
  };
  CHECK(free_after(0).verdicts().empty());
  CHECK(free_after(10).verdicts().empty());
  const Report report = free_after(20);
  REQUIRE(report.verdicts() == "retained at resume");
  CHECK(report.findings[0].bytes == 100 * kMiB);
  CHECK(report.findings[0].holders.at(0).root() == "checkpoint");
}
