#include "analyzer/live/growth.h"

#include <map>
#include <ranges>

#include "analyzer/model/history.h"
#include "analyzer/model/room.h"
#include "analyzer/output/wording/lines.h"
#include "analyzer/output/wording/wording.h"
#include "analyzer/output/wording/words.h"
#include "analyzer/symbols/naming.h"
#include "analyzer/verdicts/leaks.h"

namespace gpumemtrace::analyzer::live {
namespace {

// Over the later half of its life, and from its lowest point in that, so that an old or late start counts for
// nothing.
double bytes_per_second_of(const trace::Trace& trace, const trace::Site& site) {
  constexpr int64_t kShortestPauseNs = 30'000'000'000;
  const History history = history_of(trace, site);
  if (history.empty()) return 0;
  const trace::SiteWindow& last = history.back();
  const size_t earlier = until(history, history.front().end_ns / 2 + last.end_ns / 2).size();
  const trace::SiteWindow first =
      std::ranges::min(std::views::reverse(history.subspan(std::max<size_t>(1, earlier) - 1)), {},
                       &trace::SiteWindow::last_bytes);
  if (first.end_ns < 0 || last.end_ns <= first.end_ns) return 0;
  const int64_t span_ns = last.end_ns - first.end_ns;
  const bool has_paused = trace.process.duration_ns - last.end_ns > std::max(span_ns, kShortestPauseNs);
  if (has_paused || site.live_bytes < first.last_bytes / 2) return 0;
  return static_cast<double>(last.last_bytes - first.last_bytes) * 1e9 / static_cast<double>(span_ns);
}

Growth describe_growth(const trace::Trace& trace, const Leak& leak) {
  const Finding& finding = leak.finding;
  const trace::Frame* frame = finding.lines.front().main_frame();
  Growth growth{finding.device,
                finding.layer,
                leak.is_certain,
                wording_of(trace, finding).headline,
                frame_text(frame),
                frame ? frame->source.value_or("") : "",
                finding.holders.empty() ? "" : holder_text(finding.holders.front())};
  growth.bytes = finding.bytes;
  growth.may_be_loading = trace.process.progress.passes == 0 && finding.layer == trace::Layer::kTensor &&
                          !std::ranges::all_of(leak.shares, [&](const Share& share) {
                            return common_size_of(trace, *share.site) > 0;
                          });
  double rate = 0;
  for (const Share& share : leak.shares) rate += bytes_per_second_of(trace, *share.site);
  if (rate > 0) growth.bytes_per_second = rate;
  return growth;
}

}  // namespace

std::vector<Growth> find_growth(trace::Trace read) {
  Job job;
  job.push_back(std::move(read));
  const trace::Trace& trace = job.front();
  // Naming native code can take seconds, and most jobs have nothing to name.
  if (find_leaks(trace, nullptr, nullptr).empty()) return {};
  symbols::name_native_frames(job);

  const std::vector<Leak> leaks = find_leaks(trace, nullptr, nullptr);
  std::vector<Growth> all;
  std::map<int, double> rates;
  for (const Leak& leak : leaks) {
    const Growth& growth = all.emplace_back(describe_growth(trace, leak));
    if (growth.is_leak) rates[growth.device] += growth.bytes_per_second.value_or(0);
  }
  for (size_t index = 0; index < all.size(); ++index) {
    Growth& growth = all[index];
    const auto room = growth.is_leak && growth.bytes_per_second ? room_on(trace, growth.device, growth.layer)
                                                                : std::nullopt;
    if (!room) continue;
    growth.free_bytes = room_for_more(trace, *room, leaks[index].shares);
    growth.largest_temporary_bytes = room->largest_temporary_bytes;
    constexpr double kLatestNs = 1e18;
    growth.full_ns = static_cast<int64_t>(
        std::min(kLatestNs, static_cast<double>(trace.process.duration_ns) +
                                static_cast<double>(growth.free_bytes) / rates[growth.device] * 1e9));
  }
  return all;
}

}  // namespace gpumemtrace::analyzer::live
