// Growth in whole traces: each leak beside its innocent twin.
#include <fstream>
#include <random>

#include "tests/unit/catch.h"
#include "tests/unit/played_job.h"
#include "trace/temporary_folder.h"

using namespace gpumemtrace;
using namespace gpumemtrace::testing;

namespace {

constexpr unsigned kSeeds = 45;

// Each epoch keeps 8 MiB a batch, and lets go of them as it ends.
PlayedJob::Script scoring(std::vector<int> epochs) {
  return [epochs = std::move(epochs)](PlayedJob& job) {
    job.load_model(64 * kMiB);
    for (const int batches : epochs) {
      job.call(kPrepare, [] {});
      Tensors scores;
      while (std::ssize(scores) < batches) {
        job.evaluate(4 * kMiB);
        scores.push_back(job.allocate({"score", 8 * kMiB, "main(): scores[*]", "view"}));
      }
      job.free_all(scores);
    }
  };
}

int64_t between(std::mt19937& random, int64_t least, int64_t most) {
  return least + static_cast<int64_t>(random() % (most - least + 1));
}

// The same work in a training loop, an evaluation loop, and one that has no model.
void do_work(PlayedJob& job, unsigned seed, std::mt19937& random) {
  const int64_t bytes = between(random, 200, 300) * kMiB;
  if (seed % 3 == 0) job.train_step(bytes);
  if (seed % 3 == 1) job.evaluate(bytes);
  if (seed % 3 == 2) job.use("work", bytes);
}

}  // namespace

TEST_CASE("growth that is given back only as the job ends is a leak, with its rate, line, phase and holder") {
  const Report report = PlayedJob::play(scoring({40}), 1024 * kMiB);
  REQUIRE(report.verdicts() == "leak at score");
  const analyzer::Finding& leak = report.findings[0];
  CHECK(leak.bytes_per_iteration == 8 * kMiB);
  CHECK(leak.iterations == 40);
  CHECK(leak.bytes == 320 * kMiB);
  CHECK(leak.phase == report.phase("evaluation loop").phase->id);
  CHECK(leak.holders.at(0).path == "main(): scores[*]");
  // Two tensors of 8 MiB fit in a segment of 20.
  CHECK(report.figure(leak, "iterations_left") == (1024 - 64) / 20 * 2 - 40);
  CHECK_FALSE(leak.explains_failure);
}

TEST_CASE("a search that explains only the newest block names no holder") {
  const Report report = PlayedJob::play(
      [](PlayedJob& job) {
        job.load_model(64 * kMiB);
        for (int step = 0; step < 40; ++step) {
          job.evaluate(4 * kMiB);
          job.allocate({"score", 8 * kMiB, step == 39 ? "main(): score" : ""});
        }
        job.allocate({"too much", 1024 * kMiB});
      },
      1024 * kMiB);
  const auto leak = std::ranges::find(report.findings, analyzer::Verdict::kLeak, &analyzer::Finding::verdict);
  REQUIRE(leak != report.findings.end());
  CHECK(leak->holders.empty());
}

TEST_CASE("growth that is given back again and again is bounded") {
  const Report report = PlayedJob::play(scoring({40, 40, 40}));
  CHECK(report.verdicts().empty());
  REQUIRE(report.unclear_growth.size() == 1);
  const analyzer::Finding& growth = report.unclear_growth[0];
  const auto& leak = std::get<analyzer::causes::Leak>(growth.cause);
  CHECK(growth.shape() == analyzer::GrowthShape::kGathered);
  CHECK(leak.is_one_round);
  CHECK(growth.bytes == 320 * kMiB);
  CHECK(growth.bytes_per_iteration == 8 * kMiB);
  CHECK(growth.iterations == 40);
  CHECK(PlayedJob::play(scoring({4, 4, 4, 4})).unclear_growth.empty());
}

TEST_CASE("growth under way at a failure is reported, whatever earlier rounds gave back") {
  const Report report = PlayedJob::play(scoring({40, 40, 40, 100}), (64 + 60 * 8 + 4) * kMiB);
  REQUIRE(report.verdicts() == "leak at score");
  const analyzer::Finding& leak = report.findings[0];
  CHECK(leak.explains_failure);
  CHECK(leak.bytes_per_iteration == 8 * kMiB);
  CHECK(leak.bytes == 480 * kMiB);
  CHECK(report.words(leak).ruled_out.at(0).starts_with(kPrepare.name));
}

TEST_CASE("a few iterations are too little evidence, unless memory ran out") {
  const Report report = PlayedJob::play(scoring({4}));
  CHECK(report.verdicts().empty());
  CHECK(report.unclear_growth.size() == 1);
  CHECK(PlayedJob::play(scoring({40}), (64 + 4 * 8 + 4) * kMiB).verdicts() == "leak at score");
}

TEST_CASE("a sweep leaks per trial while each step is flat") {
  const auto sweep = [](bool cleans_up) {
    return PlayedJob::play([&](PlayedJob& job) {
      for (int trial = 1; trial <= 8; ++trial) {
        job.facts["optimizers"] = std::to_string(cleans_up ? 1 : trial);
        job.load_model(16 * kMiB, kPrepare);
        for (int step = 0; step < 10; ++step) job.train_step(32 * kMiB);
        if (cleans_up) job.drop_model();
      }
    });
  };
  CHECK(sweep(true).verdicts().empty());
  const Report report = sweep(false);
  REQUIRE(report.verdicts() == "leak at adam");
  CHECK(report.findings[0].bytes_per_iteration == (16 + 32) * kMiB);
  CHECK(report.findings[0].iterations == 8);
  CHECK(report.phase(kPrepare.name).net_bytes_after_first == 7 * (16 * kMiB));
}

TEST_CASE("the tokens of one generate call are no iterations, but the calls are") {
  const auto generate = [](int calls) {
    return PlayedJob::play([&](PlayedJob& job) {
      job.load_model(64 * kMiB);
      for (int request = 0; request < calls; ++request) {
        job.call(kGenerate, [&] {
          for (int token = 0; token < 30; ++token) {
            job.evaluate(4 * kMiB);
            job.allocate({"cache", kMiB});
          }
        });
      }
    });
  };
  CHECK(generate(1).verdicts().empty());
  const Report report = generate(10);
  REQUIRE(report.verdicts() == "leak at cache");
  CHECK(report.findings[0].bytes_per_iteration == 30 * kMiB);
}

TEST_CASE("a site is judged by its live bytes, and not by its blocks' age") {
  const Report report = PlayedJob::play([](PlayedJob& job) {
    Address total = job.allocate({"empty", 512});
    for (int64_t step = 1; step <= 50; ++step) {
      job.use("work", 4 * kMiB);
      job.free(std::exchange(total, job.allocate({"cat", step * kMiB})));
    }
  });
  REQUIRE(report.verdicts() == "leak at cat");
  CHECK(report.findings[0].bytes_per_iteration == kMiB);
}

TEST_CASE("each cause is one finding, however many lines it keeps") {
  const Report report = PlayedJob::play([](PlayedJob& job) {
    job.load_model(64 * kMiB);
    for (int step = 0; step < 20; ++step) {
      job.train_step(32 * kMiB);
      job.allocate({"logits", 5 * kMiB, "losses[*].grad_fn", "graph"});
      job.allocate({"softmax", 2 * kMiB, "losses[*].grad_fn.next_functions", "graph"});
      job.allocate({"image", 3 * kMiB, "samples[*]"});
    }
  });
  REQUIRE(report.verdicts() == "leak at logits, leak at image");
  CHECK(report.findings[0].bytes_per_iteration == 7 * kMiB);
  CHECK(report.findings[1].bytes_per_iteration == 3 * kMiB);
}

TEST_CASE("a suppression hides the leaks that it names, and is credited with them") {
  const TemporaryFolder folder;
  std::ofstream(folder.path() / "known") << "# known\r\n\nleak:^core\n leak:^sc*e$ \r\n";
  analyzer::Suppressions suppressions;
  suppressions.read(folder.path() / "known");
  CHECK(PlayedJob::play(scoring({40}), kNoLimit, &suppressions).verdicts().empty());
  REQUIRE(suppressions.rules().size() == 2);
  CHECK(suppressions.rules()[0].bytes == 0);
  CHECK(suppressions.rules()[1].bytes == 320 * kMiB);

  CHECK(analyzer::matches("torch/*.py", "site-packages/torch/optim/adam.py"));
  CHECK(analyzer::matches("operator[]", "Cache::operator[](int)"));
  CHECK_FALSE(analyzer::matches("score$", "scores"));
  CHECK_FALSE(analyzer::matches("sc?re", "score"));
  CHECK_FALSE(analyzer::matches("job.py", "job_py"));
}

TEST_CASE("in a whole trace, a planted leak of any rate is found under noise") {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    std::mt19937 random(seed);
    const int64_t rate = between(random, 64, 128) << between(random, 9, 20), steps = between(random, 40, 150);
    CAPTURE(seed, rate, steps);
    const Report report = PlayedJob::play([&](PlayedJob& job) {
      job.load_model(64 * kMiB);
      Address batch = job.allocate({"batch", kMiB});
      for (int64_t step = 0; step < steps; ++step) {
        job.free(std::exchange(batch, job.allocate({"batch", between(random, 1, 64 * kMiB)})));
        do_work(job, seed, random);
        job.allocate({"kept", rate});
      }
    });
    CHECK(report.verdicts() == "leak at kept");
    if (!report.findings.empty()) CHECK(report.findings[0].bytes_per_iteration == rate);
  }
}

TEST_CASE("in a whole trace, bounded and periodic memory is never a leak") {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    std::mt19937 random(seed);
    const int64_t bound = between(random, 2, 40), steps = between(random, 2 * bound, 160);
    CAPTURE(seed, bound, steps);
    const Report report = PlayedJob::play([&](PlayedJob& job) {
      job.load_model(64 * kMiB);
      Tensors replay(bound), epoch;
      for (int64_t step = 0; step < steps; ++step) {
        do_work(job, seed, random);
        const Address sample = job.allocate({"replay", between(random, 3 * kMiB, 4 * kMiB), "replay[*]"});
        if (const Address oldest = std::exchange(replay[step % bound], sample)) job.free(oldest);
        epoch.push_back(job.allocate({"epoch", 2 * kMiB, "outputs[*]"}));
        if (std::ssize(epoch) == bound) job.free_all(epoch);
      }
    });
    CHECK(report.verdicts().empty());
  }
}
