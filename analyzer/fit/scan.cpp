#include "analyzer/fit/scan.h"

#include "analyzer/fit/need.h"

namespace gpumemtrace::analyzer {
namespace {

class Scanner {
 public:
  Scanner(const Question& question, const Watcher& watcher, Scan& found)
      : question_(question), watcher_(watcher), found_(found) {}

  // Null if the user has had enough.
  Trial* run(const Settings& settings, bool has_limit) {
    if (!is_interrupted()) {
      watcher_.before(found_.trials.size() + 1, settings, has_limit);
      Trial& trial = found_.trials.emplace_back(question_, settings, has_limit);
      watcher_.after(trial);
      // With no limit, a job can get to an error that it would never reach on the card.
      if (has_limit && trial.has_error()) found_.error = &trial;
      if (!trial.was_interrupted) return &trial;
      found_.trials.pop_back();
    }
    found_.was_interrupted = true;
    return nullptr;
  }

  void try_once(Result& result) {
    Trial* trial = run(result.listed, true);
    if (!trial) return;
    (trial->usage ? result.best : result.next) = trial;
    result.is_settled = trial->answer() != FitAnswer::kUnknown;
  }

  void search(Range range, Result& result) {
    std::vector<Reading> readings;
    while (auto probe = next_probe(range, readings)) {
      probe->has_limit |= !found_.trials.empty() && found_.trials.front().fit.sizes_its_cache;
      Settings settings = result.listed;
      settings.push_back({question_.variation.range_name, std::to_string(probe->value)});
      Trial* trial = run(settings, probe->has_limit);
      if (!trial) return;
      readings.push_back({*probe, takes_what_there_is(*trial) ? std::nullopt : trial->usage});
      if (!probe->has_limit) continue;
      readings.back().shortfall_bytes = trial->shortfall_bytes();
      (trial->usage ? result.best : result.next) = trial;
      if (trial->is_undecided()) return;
    }
    result.is_settled = result.shown()->answer() != FitAnswer::kUnknown;
  }

 private:
  const Question& question_;
  const Watcher& watcher_;
  Scan& found_;
};

}  // namespace

FitAnswer Result::answer() const { return is_settled ? shown()->answer() : FitAnswer::kUnknown; }

FitAnswer Scan::answer() const {
  const auto has = [&](FitAnswer wanted) { return std::ranges::count(results, wanted, &Result::answer) > 0; };
  if (!is_complete()) return FitAnswer::kUnknown;
  return has(FitAnswer::kFits)      ? FitAnswer::kFits
         : has(FitAnswer::kUnknown) ? FitAnswer::kUnknown
                                    : FitAnswer::kFails;
}

Scan scan(const Question& question, const Watcher& watcher) {
  const Variation& variation = question.variation;
  Scan found;
  Scanner scanner(question, watcher, found);
  for (const Settings& listed : variation.combinations) {
    Result& result = found.results.emplace_back(listed);
    if (found.is_complete())
      variation.range ? scanner.search(*variation.range, result) : scanner.try_once(result);
  }
  // Even a job that fits is run again, since only that shows whether it sizes itself by the card.
  if (variation.is_empty() && found.is_complete()) {
    const Trial& on_card = found.trials.front();
    if ((on_card.usage || on_card.has_run_out()) && !on_card.fit.sizes_its_cache)
      found.without_limit = scanner.run({}, false);
  }
  return found;
}

}  // namespace gpumemtrace::analyzer
