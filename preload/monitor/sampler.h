// Samples a device through NVML at a moment for which the ledger is whole. Only the monitor's thread does.
#pragma once
#include <atomic>
#include <functional>

#include "preload/aggregate/ledger.h"
#include "preload/monitor/nvml.h"
#include "preload/monitor/own_entry.h"
#include "preload/monitor/pools.h"

namespace gpumemtrace::monitor {

constexpr int kMostDevices = INT8_MAX + 1;

// Gives the ledger to `work` with all posted events aggregated. `work` returns whether it added anything.
using WithLedger = std::function<void(const std::function<bool(aggregate::Ledger&)>& work)>;

// What the job's threads are doing to the devices. They write it, and the monitor reads it.
struct Activity {
  // Calls that take or give back device memory. One has ended when its event is posted.
  std::atomic<uint64_t> calls_begun{0}, calls_ended{0};
  // Odd while a context or code is being measured on the device.
  std::array<std::atomic<uint64_t>, kMostDevices> measurements{};
  std::array<std::atomic<int64_t>, kMostDevices> unmeasured_loads{};
  Pools pools;
};

class Sampler {
 public:
  Sampler(Activity& activity, WithLedger with_ledger, int64_t origin_ns, bool uses_nvml);

  // Adds a reading to the ledger. False if the job kept changing the device meanwhile.
  bool read(int device, bool is_at_failure, int attempts);

  // These go around a call whose cost no argument tells. The cost is NVML's change, less what other calls
  // explain.
  bool measure_before(int device, bool is_context);
  std::optional<int64_t> measure_after(int device, bool is_context);

 private:
  struct Whole {
    aggregate::DeviceSample sample;
    int64_t explained_bytes;
  };
  using Work = std::function<bool(aggregate::Ledger&, const Whole&)>;

  // With `is_context`, calls under way do not matter while the device has nothing of ours.
  bool at_rest(int device, int attempts, bool is_context, const Work& work);
  aggregate::DeviceSample take_sample(int device);
  std::optional<Whole> sample_for_measurement(int device, bool is_context);
  aggregate::DeviceSample with_own_entry_apart(const Whole& whole) const;
  std::string state_of(const aggregate::DeviceSample& sample) const;

  Activity& activity_;
  const WithLedger with_ledger_;
  const int64_t origin_ns_;
  Nvml nvml_;
  OwnEntry own_;
  bool has_state_ = false;
  std::map<int, Whole> before_;
};

}  // namespace gpumemtrace::monitor
