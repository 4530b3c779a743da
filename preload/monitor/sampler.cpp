#include "preload/monitor/sampler.h"

#include <unistd.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "preload/system/clock.h"

namespace gpumemtrace::monitor {

Sampler::Sampler(Activity& activity, WithLedger with_ledger, int64_t origin_ns, bool uses_nvml)
    : activity_(activity),
      with_ledger_(std::move(with_ledger)),
      origin_ns_(origin_ns),
      nvml_(uses_nvml),
      own_(getpid()) {}

// Its neighbours still include this process.
aggregate::DeviceSample Sampler::take_sample(int device) {
  aggregate::DeviceSample sample{.device = device, .pool_bytes = activity_.pools.ask(device)};
  // Before NVML is asked, since a slow answer may not yet list a context that was made meanwhile.
  sample.unmeasured_loads = activity_.unmeasured_loads[device];
  CardUse use = nvml_.use_of(device);
  sample.time_ns = monotonic_ns() - origin_ns_;
  sample.card_bytes = use.used_bytes;
  sample.neighbours = std::move(use.processes);
  return sample;
}

bool Sampler::at_rest(int device, int attempts, bool is_context, const Work& work) {
  for (int attempt = 0; attempt < attempts; ++attempt) {
    if (attempt) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const uint64_t ended = activity_.calls_ended;
    if (activity_.calls_begun != ended && !is_context) continue;
    const aggregate::DeviceSample sample = take_sample(device);
    if (activity_.pools.ask(device) != sample.pool_bytes) continue;
    bool is_whole = false;
    with_ledger_([&](aggregate::Ledger& ledger) {
      const auto explained = ledger.readings().explained_bytes(sample);
      is_whole = explained && (activity_.calls_begun == ended || (is_context && explained == 0));
      return is_whole && work(ledger, {sample, *explained});
    });
    if (is_whole) return true;
  }
  return false;
}

aggregate::DeviceSample Sampler::with_own_entry_apart(const Whole& whole) const {
  aggregate::DeviceSample sample = whole.sample;
  const auto own = std::ranges::find(sample.neighbours, own_.pid().value_or(-1), &trace::Neighbour::pid);
  if (own != sample.neighbours.end()) {
    sample.process_bytes = own->bytes;
    sample.neighbours.erase(own);
  } else if (whole.explained_bytes == 0 && sample.unmeasured_loads == 0) {
    // With no context here, we are in no list.
    if (nvml_.problem().empty()) sample.process_bytes = 0;
  } else if (!own_.pid()) {
    sample.neighbours.clear();
  }
  return sample;
}

std::string Sampler::state_of(const aggregate::DeviceSample& sample) const {
  if (!nvml_.problem().empty()) return nvml_.problem();
  if (sample.process_bytes) return "reading";
  return own_.pid() ? "it gives no figure for single processes here, as under WSL"
                    : "it does not show which process is this one, as in some containers";
}

bool Sampler::read(int device, bool is_at_failure, int attempts) {
  const uint64_t measurements = activity_.measurements[device];
  bool is_read = false;
  at_rest(device, attempts, false, [&](aggregate::Ledger& ledger, const Whole& whole) {
    is_read = measurements % 2 == 0 && activity_.measurements[device] == measurements;
    if (!is_read) return false;
    if (whole.explained_bytes || whole.sample.unmeasured_loads)
      own_.learn(device, whole.sample.neighbours, whole.explained_bytes);
    const aggregate::DeviceSample sample = with_own_entry_apart(whole);
    // A device without our context does not show whether NVML would list us.
    if (!std::exchange(has_state_, true) || sample.process_bytes != 0)
      ledger.readings().set_nvml(state_of(sample), own_.pid());
    return ledger.add_sample(sample, is_at_failure);
  });
  if (is_read || !is_at_failure) return is_read;
  // The sum would be of two moments, but what other processes hold is still true.
  const aggregate::DeviceSample raw = take_sample(device);
  with_ledger_([&](aggregate::Ledger& ledger) {
    aggregate::DeviceSample sample =
        with_own_entry_apart({raw, ledger.readings().explained_bytes(raw).value_or(1)});
    sample.process_bytes.reset();
    sample.is_at_rest = false;
    return ledger.add_sample(sample, true);
  });
  return false;
}

std::optional<Sampler::Whole> Sampler::sample_for_measurement(int device, bool is_context) {
  constexpr int kAttempts = 5;
  std::optional<Whole> found;
  at_rest(device, kAttempts, is_context, [&](aggregate::Ledger&, const Whole& whole) {
    if (whole.sample.card_bytes || !whole.sample.neighbours.empty()) found = whole;
    return false;
  });
  return found;
}

bool Sampler::measure_before(int device, bool is_context) {
  auto whole = sample_for_measurement(device, is_context);
  if (whole) before_.insert_or_assign(device, std::move(*whole));
  return whole.has_value();
}

std::optional<int64_t> Sampler::measure_after(int device, bool is_context) {
  const auto after = sample_for_measurement(device, is_context);
  if (!after) return std::nullopt;
  const Whole& before = before_.at(device);
  const bool is_first_context = is_context && !before.explained_bytes && !before.sample.unmeasured_loads;
  const size_t arrived =
      is_first_context ? own_.learn_from_context(before.sample.neighbours, after->sample.neighbours) : 0;
  const int64_t explained = after->explained_bytes - before.explained_bytes;
  const auto from = with_own_entry_apart(before).process_bytes,
             to = with_own_entry_apart(*after).process_bytes;
  // Not to be listed with a context is to be hidden.
  if (from && to.value_or(0)) return to.value_or(0) - *from - explained;
  // The whole card's figure moves with other processes too, which would drown anything less than a context.
  if (!is_context || arrived > 1 || !before.sample.card_bytes || !after->sample.card_bytes)
    return std::nullopt;
  const int64_t change = *after->sample.card_bytes - *before.sample.card_bytes - explained;
  return change > 0 ? std::optional(change) : std::nullopt;
}

}  // namespace gpumemtrace::monitor
