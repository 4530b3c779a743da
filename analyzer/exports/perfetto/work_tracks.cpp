// Kernels and copies: each one on its stream or, in a folded trace, their windows.
#include <fmt/format.h>

#include "analyzer/exports/names.h"
#include "analyzer/exports/perfetto/process_tracks.h"
#include "analyzer/model/gpu_work.h"

namespace gpumemtrace::analyzer::exports {
namespace {

std::string_view work_name(trace::Work kind) {
  constexpr std::array kNames{"kernels", "copies to the device", "copies to the host", "other copies"};
  return kNames[static_cast<size_t>(kind)];
}

std::string_view work_category(trace::Work kind) { return kind == trace::Work::kKernel ? "kernel" : "copy"; }

}  // namespace

void add_work(const ProcessTracks& out) {
  Tracks& tracks = out.tracks;
  std::map<int64_t, std::string> kernels;
  for (const trace::CuptiKernel& kernel : out.trace.cupti_kernels)
    kernels[kernel.id] = symbol_text(kernel.name);
  const auto name = [&](trace::Work kind, int64_t kernel) {
    const auto found = kernels.find(kernel);
    return found == kernels.end() ? std::string(name_of(kind)) : found->second;
  };
  std::map<std::pair<int, int64_t>, Lanes> rows;

  out.lists.each_work([&](const trace::CuptiWork& work) {
    const std::string row = fmt::format("{} stream {}", device_name(work.device), work.stream);
    Message parts = tracks.title(work_category(work.kind), name(work.kind, work.kernel));
    if (work.kind != trace::Work::kKernel) parts.merge(tracks.argument("bytes", work.bytes));
    rows.try_emplace({work.device, work.stream}, tracks, out.group, row, rank_of(kWork, work.device))
        .first->second.add(work.start_ns, work.end_ns, parts);
  });
  if (!rows.empty()) return;

  for (const trace::CuptiWindow& window : out.trace.cupti_windows) {
    if (window.count == 0) continue;
    const std::string longest = name(window.kind, window.longest_kernel);
    const bool is_kernel = window.kind == trace::Work::kKernel;
    Message parts = tracks.title(
        work_category(window.kind),
        window.count == 1 ? longest : fmt::format("{} {}", window.count, work_name(window.kind)));
    parts.merge(tracks.argument("count", window.count)).merge(tracks.argument("busy_ns", window.busy_ns));
    parts.merge(is_kernel ? tracks.argument("longest", longest) : tracks.argument("bytes", window.bytes));
    const int kind = static_cast<int>(window.kind);
    const std::string row = fmt::format("{} {}", device_name(window.device), work_name(window.kind));
    rows.try_emplace({window.device, kind}, tracks, out.group, row, rank_of(kWork, window.device, kind))
        .first->second.add(window.start_ns, window.end_ns, parts);
  }
}

}  // namespace gpumemtrace::analyzer::exports
