#include "preload/aggregate/phase_totals.h"

#include <algorithm>
#include <utility>

namespace gpumemtrace::aggregate {
namespace {

int64_t on(const DeviceBytes& bytes, size_t device) { return device < bytes.size() ? bytes[device] : 0; }

}  // namespace

void OpenCall::reach(int device, int64_t bytes) {
  if (device >= std::ssize(peak)) [[unlikely]]
    peak.resize(device + 1);
  peak[device] = std::max(peak[device], bytes);
}

OpenCall PhaseTotals::begin(const trace::EntryPoint& entry, bool is_outermost, const DeviceBytes& live) {
  const auto [known, is_new] = ids_.try_emplace(&entry, std::ssize(accounts_) + 1);
  if (is_new) accounts_.push_back({{known->second, entry.name, entry.category}});
  ++accounts_[known->second - 1].row.calls;
  accounts_[known->second - 1].row.outer_calls += is_outermost;
  spans_.resize(accounts_.size());
  if (is_outermost) spans_[known->second - 1].begin(now_ns_, true);
  return {known->second, is_new, live, live, is_outermost};
}

OpenCall PhaseTotals::resume(const OpenCall& call, const DeviceBytes& live) {
  if (call.is_outermost) spans_[call.phase - 1].begin(now_ns_, false);
  return {call.phase, false, live, live, call.is_outermost};
}

void PhaseTotals::end(const OpenCall& call, const DeviceBytes& live) {
  accounts_[call.phase - 1].add(call, live);
  if (call.is_outermost) spans_[call.phase - 1].end(now_ns_);
}

void PhaseTotals::Account::add(const OpenCall& call, const DeviceBytes& live) {
  changed = true;
  while (devices.size() < live.size()) devices.push_back({row.id, static_cast<int>(devices.size())});
  int64_t gained = 0, lost = 0;
  for (trace::PhaseDevice& device : devices) {
    const int64_t net = on(live, device.device) - on(call.before, device.device);
    (net > 0 ? gained : lost) += std::abs(net);
    device.net_bytes += net;
    if (call.is_first) device.first_net_bytes = net;
    device.peak_bytes =
        std::max(device.peak_bytes, std::max(on(call.peak, device.device), on(live, device.device)));
  }
  if (std::min(gained, lost) < most_moved) return;
  most_moved = std::min(gained, lost);
  for (trace::PhaseDevice& device : devices) {
    device.before_bytes = on(call.before, device.device);
    device.after_bytes = on(live, device.device);
  }
}

void PhaseTotals::rename(int64_t phase, const char* name) {
  Account& account = accounts_[phase - 1];
  account.changed |= std::exchange(account.row.name, name) != name;
}

void PhaseTotals::forget_bytes(int64_t phase, size_t devices) {
  Account& account = accounts_[phase - 1];
  account.devices.clear();
  for (size_t device = 0; device < devices; ++device)
    account.devices.push_back({phase, static_cast<int>(device)});
  account.most_moved = 0;
  account.changed = account.was_reset = true;
}

void PhaseTotals::take_changes(const std::vector<CallSoFar>& open, trace::Rows& out) {
  std::vector<Account> so_far = accounts_;
  for (const auto& [call, live] : open) so_far[call->phase - 1].add(*call, *live);
  for (Account& account : accounts_) account.changed = false;
  for (const Account& account : so_far) {
    if (!account.changed) continue;
    out.phases.push_back(account.row);
    spans_[account.row.id - 1].take_changes(account.row.id, now_ns_, out.phase_spans);
    std::ranges::copy_if(
        account.devices, std::back_inserter(out.phase_devices),
        [&](const trace::PhaseDevice& device) { return device.peak_bytes > 0 || account.was_reset; });
  }
}

}  // namespace gpumemtrace::aggregate
