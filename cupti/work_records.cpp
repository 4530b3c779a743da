#include "cupti/work_records.h"

#include <cstring>
#include <utility>

namespace gpumemtrace::cupti {
namespace {

using trace::Work;

constexpr size_t kLongestKernelName = 2048;

Work direction_of(uint8_t kind) {
  if (kind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD || kind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOA)
    return Work::kToDevice;
  if (kind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH || kind == CUPTI_ACTIVITY_MEMCPY_KIND_ATOH)
    return Work::kToHost;
  return Work::kOtherCopy;
}

}  // namespace

// Each is read as its oldest revision in CUPTI 12. Later ones only add fields at the end.
bool WorkRecords::add(const CUpti_Activity& record) {
  const auto add_copy = [&](const auto& copy) {
    return add_work(copy, {.kind = direction_of(copy.copyKind), .bytes = static_cast<int64_t>(copy.bytes)});
  };
  if (record.kind == CUPTI_ACTIVITY_KIND_MEMCPY)
    return add_copy(reinterpret_cast<const CUpti_ActivityMemcpy5&>(record));
  if (record.kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
    return add_copy(reinterpret_cast<const CUpti_ActivityMemcpyPtoP4&>(record));
  if (record.kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) return true;
  const auto& kernel = reinterpret_cast<const CUpti_ActivityKernel9&>(record);
  return add_work(kernel, {.kind = Work::kKernel}, kernel.name ? kernel.name : "unnamed kernel");
}

template <class Record>
bool WorkRecords::add_work(const Record& record, trace::CuptiWork work, const char* kernel_name) {
  if (record.start == 0 || record.start > record.end || record.end > INT64_MAX) return false;
  const auto busy_ns = static_cast<int64_t>(record.end - record.start);
  work.id = ++count_;
  work.device = static_cast<int>(record.deviceId);
  work.stream = record.streamId;
  work.start_ns = std::max<int64_t>(0, static_cast<int64_t>(record.start) - origin_ns_);
  work.end_ns = work.start_ns + busy_ns;
  if (kernel_name) work.kernel = count_launch(kernel_name, busy_ns);
  if (full_) pending_.push_back(work);

  Lane& lane = lanes_[{work.device, work.kind}];
  while (work.start_ns / lane.width_ns >= std::ssize(lane.windows)) lane.widen();
  lane.add(work.start_ns / lane.width_ns, {.start_ns = work.start_ns,
                                           .end_ns = work.end_ns,
                                           .count = 1,
                                           .busy_ns = busy_ns,
                                           .bytes = work.bytes,
                                           .longest_ns = busy_ns,
                                           .longest_kernel = work.kernel});
  return true;
}

int64_t WorkRecords::count_launch(const char* name, int64_t busy_ns) {
  const std::string_view text(name, strnlen(name, kLongestKernelName));
  auto known = kernels_.find(text);
  if (known == kernels_.end()) {
    const std::string kept(kernels_.size() < kMostKernels ? text : "other kernels");
    known = kernels_.try_emplace(kept, trace::CuptiKernel{std::ssize(kernels_) + 1, kept}).first;
  }
  trace::CuptiKernel& kernel = known->second;
  ++kernel.launches;
  kernel.busy_ns += busy_ns;
  changed_kernels_.insert(&kernel);
  return kernel.id;
}

void WorkRecords::Lane::add(size_t position, const trace::CuptiWindow& more) {
  trace::CuptiWindow& window = windows[position];
  if (window.count == 0 || more.longest_ns > window.longest_ns) {
    window.longest_ns = more.longest_ns;
    window.longest_kernel = more.longest_kernel;
  }
  window.start_ns = window.count ? std::min(window.start_ns, more.start_ns) : more.start_ns;
  window.end_ns = std::max(window.end_ns, more.end_ns);
  window.count += more.count;
  window.busy_ns += more.busy_ns;
  window.bytes += more.bytes;
  changed.set(position);
}

void WorkRecords::Lane::widen() {
  width_ns *= 2;
  for (size_t position = 1; position < kWindows; ++position) {
    if (windows[position].count == 0) continue;
    add(position / 2, std::exchange(windows[position], {}));
    changed.set(position);
  }
}

void WorkRecords::take_changes(trace::Rows& out) {
  for (auto& [key, lane] : lanes_) {
    for (size_t position = 0; position < kWindows; ++position) {
      if (!lane.changed[position]) continue;
      trace::CuptiWindow& row = out.cupti_windows.emplace_back(lane.windows[position]);
      std::tie(row.device, row.kind) = key;
      row.position = static_cast<int64_t>(position);
    }
    lane.changed.reset();
  }
  for (const trace::CuptiKernel* kernel : std::exchange(changed_kernels_, {}))
    out.cupti_kernels.push_back(*kernel);
  out.cupti_work = std::exchange(pending_, {});
}

}  // namespace gpumemtrace::cupti
