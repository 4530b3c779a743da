#include "analyzer/live/dashboard.h"

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <cmath>
#include <functional>

#include "analyzer/model/quantities.h"

namespace gpumemtrace::analyzer::live {
namespace {

using Style = Terminal::Style;
using trace::Layer;

constexpr double kNearlyFull = 0.9;

// Text is cut between characters. Wide ones can still pass the edge, where the screen drops them.
std::string fitted(std::string_view raw, size_t width) {
  std::string text = printable(raw);
  std::vector<size_t> starts;
  for (size_t index = 0; index < text.size(); ++index) {
    if ((text[index] & 0xc0) != 0x80) starts.push_back(index);
  }
  if (starts.size() <= width) return text;
  return width < 8 ? text.substr(0, starts[width]) : text.substr(0, starts[width - 3]) + "...";
}

std::string percent_text(const GpuStatus& gpu) {
  const auto fullness = gpu.fullness();
  return fullness ? fmt::format("{:.0f}%", *fullness * 100) : "";
}

// Tensors are '#', and the rest of what the process has is '+'.
std::string bar_text(const GpuStatus& gpu) {
  constexpr size_t kCells = 20;
  const auto fullness = gpu.fullness();
  if (!fullness) return "";
  const auto cells = [](double share) {
    return static_cast<size_t>(std::lround(std::clamp(share, 0., 1.) * kCells));
  };
  const double tensors = static_cast<double>(gpu.bytes(Layer::kTensor).value_or(0)) /
                         static_cast<double>(std::max<int64_t>(1, gpu.used_bytes()));
  std::string bar(cells(*fullness * tensors), '#');
  bar.resize(cells(*fullness), '+');
  bar.resize(kCells, '.');
  return bar;
}

struct Column {
  std::string title;
  int need;  // the lowest gives way first
  bool is_number;
  std::function<std::string(const GpuStatus&)> cell;
  size_t width = 0;
};

std::vector<Column> all_columns(bool has_tensors) {
  const auto bytes_text = [](std::optional<int64_t> bytes) { return bytes ? size_text(*bytes) : ""; };
  const auto layer = [&](Layer shown, int need) {
    return Column{std::string(name_of(shown)), need, true,
                  [=](const GpuStatus& gpu) { return bytes_text(gpu.bytes(shown)); }};
  };
  return {{"", 12, false, [](const GpuStatus& gpu) { return gpu.owner; }},
          {"GPU", 12, true, [](const GpuStatus& gpu) { return std::to_string(gpu.device.device); }},
          layer(Layer::kTensor, 10),
          layer(Layer::kReserved, 7),
          layer(Layer::kDriver, has_tensors ? 5 : 10),
          layer(Layer::kProcess, 8),
          {"card", 6, true, [=](const GpuStatus& gpu) { return bytes_text(gpu.device.capacity_bytes); }},
          {"used", 11, true, percent_text},
          {"", 1, false, bar_text},
          layer(Layer::kImported, 3),
          layer(Layer::kPinned, 4),
          layer(Layer::kResident, 2),
          {"phase", 9, false, [](const GpuStatus& gpu) { return fitted(gpu.activity(), 32); }}};
}

std::vector<Column> columns_for(const std::vector<GpuStatus>& gpus, size_t width) {
  std::vector<Column> columns = all_columns(
      std::ranges::any_of(gpus, [](const GpuStatus& gpu) { return gpu.bytes(Layer::kTensor).has_value(); }));
  size_t total = 0;
  for (Column& column : columns) {
    for (const GpuStatus& gpu : gpus) column.width = std::max(column.width, column.cell(gpu).size());
    if (column.width == 0) continue;
    // Room for "1.23 GiB" and for the usual phases keeps the columns from moving as the job goes on.
    const size_t least = column.title == "phase"                       ? 15
                         : column.is_number && column.title.size() > 4 ? 8
                                                                       : column.title.size();
    column.width = column.title == "phase" ? least : std::max(column.width, least);
    total += column.width + 2;
  }
  std::erase_if(columns, [](const Column& column) { return column.width == 0; });
  while (total > width + 2 && columns.size() > 2) {
    const auto least_needed = std::ranges::min_element(columns, {}, &Column::need);
    total -= least_needed->width + 2;
    columns.erase(least_needed);
  }
  return columns;
}

void add_table(const std::vector<GpuStatus>& gpus, size_t width, size_t height,
               std::vector<DashboardLine>& lines) {
  if (gpus.empty() || height < 2) return;
  const Selection selection =
      select(gpus, gpus.size() < height ? gpus.size() : std::max<size_t>(1, height - 2));
  const std::vector<Column> columns = columns_for(selection.shown, width);
  const auto add_row = [&](Style style, const auto& text_of) {
    std::string text;
    for (const Column& column : columns) {
      text += column.is_number ? fmt::format("{:>{}}  ", text_of(column), column.width)
                               : fmt::format("{:<{}}  ", text_of(column), column.width);
    }
    lines.push_back({style, text.erase(text.find_last_not_of(' ') + 1)});
  };
  add_row(Style::kFaint, [](const Column& column) { return column.title; });
  for (const GpuStatus& gpu : selection.shown) {
    add_row(!gpu.member->is_alive           ? Style::kFaint
            : gpu.fullness() >= kNearlyFull ? Style::kAlarm
                                            : Style::kPlain,
            [&](const Column& column) { return column.cell(gpu); });
  }
  if (!selection.rest.empty() && height > 2) lines.push_back({Style::kFaint, selection.rest});
}

std::vector<DashboardLine> alert_lines(const JobStatus& job_status, size_t width, size_t height) {
  std::vector<DashboardLine> lines;
  for (const Alert& alert : job_status.alerts) {
    const Growth& growth = *alert.growth;
    const Style style = alert.left_ns ? Style::kAlarm : Style::kHeading;
    std::vector<DashboardLine> own{{style, alert.title() + ": " + alert.forecast()}};
    if (own[0].text.size() > width) own = {{style, alert.title()}, {style, "  " + alert.forecast()}};
    // The end of a place names the file and the line.
    const size_t excess = growth.place.size() + 2 > width
                              ? growth.place.find('/', growth.place.size() + 5 - width)
                              : std::string::npos;
    own.push_back(
        {Style::kPlain,
         "  " + (excess == std::string::npos ? growth.place : "..." + growth.place.substr(excess))});
    const size_t needed = own.size();
    if (!growth.source.empty()) own.push_back({Style::kPlain, "    " + growth.source});
    if (!growth.holder.empty()) own.push_back({Style::kPlain, "  held by " + growth.holder});
    own.push_back({Style::kPlain, "  " + growth.headline});

    const size_t others = job_status.alerts.size() - static_cast<size_t>(&alert - job_status.alerts.data());
    if (!lines.empty() && lines.size() + needed + (others > 1) > height) {
      if (lines.size() < height)
        lines.push_back(
            {Style::kFaint, "and " + count_text(static_cast<int64_t>(others), "more growing line")});
      break;
    }
    own.resize(std::clamp((height - lines.size()) / others, needed, own.size()));
    lines.insert(lines.end(), own.begin(), own.end());
  }
  return lines;
}

}  // namespace

std::vector<DashboardLine> draw_dashboard(const JobStatus& job_status, size_t width, size_t height) {
  const bool is_roomy = height >= 14;
  std::vector<DashboardLine> lines;
  if (!job_status.command.empty() && height >= 10) lines.push_back({Style::kHeading, job_status.command});
  lines.push_back({Style::kPlain, job_status.status});
  for (const std::string& warning : job_status.warnings) lines.push_back({Style::kAlarm, warning});
  if (is_roomy) lines.push_back({Style::kPlain, ""});

  // Alerts get half of the rest, and whatever the table does not need.
  const size_t rest = height - std::min(height, lines.size() + is_roomy);
  const std::vector<DashboardLine> alerts =
      alert_lines(job_status, width, rest - std::min(rest / 2, job_status.gpus.size() + 1));
  add_table(job_status.gpus, width, rest - std::min(rest, alerts.size()), lines);
  if (is_roomy) lines.push_back({Style::kPlain, ""});
  lines.insert(lines.end(), alerts.begin(), alerts.end());
  if (alerts.empty() && !job_status.gpus.empty())
    lines.push_back({Style::kFaint, "No line has been seen to keep growing."});

  lines.resize(std::min(lines.size(), height));
  for (DashboardLine& line : lines) line.text = fitted(line.text, width);
  return lines;
}

void print_log(Terminal& out, const JobStatus& job_status) {
  constexpr size_t kMostGpus = 8;
  const time_t now = time(nullptr);
  tm local{};
  localtime_r(&now, &local);
  const auto log = [&](std::string_view text) { out.line("{:%H:%M:%S} {}", local, text); };
  log(job_status.status);
  for (const std::string& warning : job_status.warnings) log(warning);
  const Selection selection = select(job_status.gpus, kMostGpus);
  for (const GpuStatus& gpu : selection.shown) {
    std::vector<std::string> parts;
    for (const Column& column : all_columns(true)) {
      if (const std::string cell = column.cell(gpu); !column.title.empty() && !cell.empty())
        parts.push_back(column.title + ' ' + cell);
    }
    log(fmt::format("{}{}{}", gpu.owner, gpu.owner.empty() ? "" : ", ", fmt::join(parts, ", ")));
  }
  if (!selection.rest.empty()) log(selection.rest);
  for (const Alert& alert : job_status.alerts)
    log(fmt::format("{}: {}; {}; {}", alert.title(), alert.forecast(), alert.growth->place,
                    alert.growth->headline));
}

}  // namespace gpumemtrace::analyzer::live
