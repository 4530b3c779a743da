// Sets what NVML and the host say beside what the ledger knows at the same moment.
#pragma once
#include "preload/aggregate/accounts.h"
#include "preload/aggregate/memory.h"

namespace gpumemtrace::aggregate {

// One sample of a device from outside.
struct DeviceSample {
  int device = 0;
  int64_t time_ns = 0;
  std::optional<int64_t> process_bytes{}, card_bytes{};
  std::vector<trace::Neighbour> neighbours{};
  std::map<uint64_t, int64_t> pool_bytes{};  // what each stream-ordered pool has reserved
  int64_t unmeasured_loads = 0;
  bool is_at_rest = true;  // or else it serves only a failure
};

class Readings {
 public:
  Readings(const Memory& memory, Accounts& accounts) : memory_(memory), accounts_(accounts) {}

  // All that the recorded calls account for. Empty if the pools have grown since the sample.
  std::optional<int64_t> explained_bytes(const DeviceSample& sample);

  // `failure` is the id of the one that the sample is for, or 0. Returns whether anything has changed.
  bool add(const DeviceSample& sample, int64_t failure);
  void forget(int64_t failure);

  // Whether the device has more of the driver's memory than at any reading, by more than this share.
  bool has_unread_peak(int device, double margin) const;

  int64_t reserved_bytes(int device) const { return accounts_.live_bytes(device, trace::Layer::kReserved); }
  // By device, what else was in use on the card at the last reading: contexts, code and other processes.
  const std::map<int, int64_t>& bytes_beside_driver() const { return bytes_beside_driver_; }

  void add_host(const trace::HostMemory& now);
  void set_nvml(std::string state, std::optional<int64_t> pid) { nvml_ = {std::move(state), pid}; }

  void list_host(trace::Rows& out) const;
  void take_changes(trace::Rows& out);

 private:
  struct Sum {
    trace::Reading row;
    std::vector<trace::ReadingShare> shares;
    std::vector<trace::Neighbour> neighbours;
    int64_t explained_bytes = 0, tensor_bytes = 0;
    bool changed = true;
    auto height() const {
      return std::tuple(row.process_bytes.value_or(explained_bytes), explained_bytes, tensor_bytes);
    }
  };

  void learn_sites();
  std::optional<Sum> sum_of(const DeviceSample& sample);
  void place_tensors(Sum& sum) const;

  const Memory& memory_;
  Accounts& accounts_;
  // So that a sample need not visit the sites of tensors, which can be very many.
  std::vector<int8_t> devices_{0};  // by site
  std::vector<int64_t> other_sites_;
  std::map<std::pair<int64_t, int>, Sum> sums_;  // by moment and device
  std::map<int, int64_t> most_driver_bytes_read_, bytes_beside_driver_;
  std::map<trace::HostMoment, trace::HostMemory> host_;
  trace::HostMemory next_previous_;
  std::pair<std::string, std::optional<int64_t>> nvml_{"it has not answered", std::nullopt};
};

}  // namespace gpumemtrace::aggregate
