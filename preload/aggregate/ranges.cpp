#include "preload/aggregate/ranges.h"

#include <algorithm>
#include <utility>

#include "preload/aggregate/own_ranges.h"

namespace gpumemtrace::aggregate {

// Returns whether any was dropped.
static bool keep_common(std::vector<int64_t>& always, const std::vector<int64_t>& now) {
  return std::erase_if(always, [&](int64_t phase) { return std::ranges::find(now, phase) == now.end(); }) > 0;
}

static int64_t innermost_of(const std::vector<int64_t>& phases) { return phases.empty() ? 0 : phases.back(); }

void Ranges::apply(const trace::Event& event, bool is_outermost, PhaseTotals& totals) {
  ++changes_;
  if (event.action != trace::Action::kEnter) {
    const auto latest = std::find_if(open_.rbegin(), open_.rend(), [&](const Open& range) {
      return range.owner == event.address && range.domain == event.detail;
    });
    if (latest != open_.rend()) end(std::next(latest).base(), totals);
    return;
  }
  if (open_.size() == trace::kMostOpenRanges) end(open_.begin(), totals);
  Named& named = names_[static_cast<const trace::RangeName*>(event.entry)];
  if (named.open++) totals.end(named.span, live());
  // What the job named for us is meant to be seen, even inside a forward pass.
  named.span = totals.begin(*event.entry, is_outermost || event.detail == kJobsPhase, live());
  named.row.phase = named.span.phase;
  open_.push_back({event.address, event.detail, event.thread, &named});
  changed_ = true;
}

void Ranges::end(std::vector<Open>::iterator range, PhaseTotals& totals) {
  Named& named = *range->named;
  totals.end(named.span, live());
  if (--named.open) named.span = totals.resume(named.span, live());
  open_.erase(range);
}

// Started ranges need not nest. When several are open, as for interleaved requests, any may be the one at
// work.
std::vector<int64_t> Ranges::around(uint32_t thread) const {
  std::vector<int64_t> phases;
  int64_t started = 0;
  bool is_in_doubt = false;
  for (const Open& range : open_) {
    if (range.thread != thread || range.domain != trace::kStartedRange) continue;
    is_in_doubt |= started && started != range.named->row.phase;
    started = range.named->row.phase;
  }
  for (const Open& range : open_) {
    if (range.thread == thread && !(is_in_doubt && range.domain == trace::kStartedRange))
      phases.push_back(range.named->row.phase);
  }
  return phases;
}

// A site has one phase. A line that ran under a new name in each iteration would become many sites, of which
// none grows.
int64_t Ranges::phase_of(const trace::Event& request) {
  if (names_.empty()) [[likely]]
    return 0;
  const std::vector<int64_t> now = around(request.thread);
  std::vector<int64_t>& always =
      around_stacks_.try_emplace(uint64_t{request.stack} << 32 | request.native_stack, now).first->second;
  keep_common(always, now);
  return innermost_of(always);
}

void Ranges::narrow_to_open(const trace::Site& site, uint32_t thread) {
  const std::pair now(changes_, thread);
  if (site.allocations == 1) {
    std::vector<int64_t> phases = around(thread);
    if (phases.empty()) return;
    unwritten_sites_[site.id] = phases.back();
    around_sites_[site.id] = {std::move(phases), now};
    return;
  }
  const auto known = around_sites_.find(site.id);
  if (known == around_sites_.end() || std::exchange(known->second.checked, now) == now) return;
  std::vector<int64_t>& always = known->second.phases;
  if (keep_common(always, around(thread))) unwritten_sites_[site.id] = innermost_of(always);
  if (always.empty()) around_sites_.erase(known);
}

void Ranges::reach(int device, int64_t bytes) {
  for (Open& range : open_) range.named->span.reach(device, bytes);
}

void Ranges::set_driver_bytes(int device, int64_t bytes) {
  if (has_tensors_ || device == trace::kHost) return;
  if (device >= std::ssize(driver_bytes_)) driver_bytes_.resize(device + 1);
  if (bytes > std::exchange(driver_bytes_[device], bytes)) reach(device, bytes);
}

void Ranges::reach_tensor_bytes(int device, int64_t bytes, PhaseTotals& totals) {
  if (!has_tensors_) switch_to_tensors(totals);
  reach(device, bytes);
}

void Ranges::switch_to_tensors(PhaseTotals& totals) {
  for (Open& range : open_) range.named->span.before = range.named->span.peak = {};
  for (const auto& [name, named] : names_) totals.forget_bytes(named.row.phase, driver_bytes_.size());
  has_tensors_ = changed_ = true;
}

void Ranges::count_allocation() {
  for (const Open& range : open_) changed_ |= !std::exchange(range.named->row.allocates, true);
}

void Ranges::take_changes(PhaseTotals& totals, std::vector<CallSoFar>& under_way, trace::Rows& out) {
  for (auto& [name, named] : names_) {
    if (named.open) under_way.push_back({&named.span, &live()});
    if (!changed_) continue;
    if (name->varies) totals.rename(named.row.phase, name->pattern);
    named.row.layer = has_tensors_ ? trace::Layer::kTensor : trace::Layer::kDriver;
    out.nvtx_ranges.push_back(named.row);
  }
  changed_ = false;
  for (const auto& [site, phase] : std::exchange(unwritten_sites_, {}))
    out.site_ranges.push_back({site, phase});
}

}  // namespace gpumemtrace::aggregate
