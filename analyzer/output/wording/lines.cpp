#include "analyzer/output/wording/lines.h"

#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {

using Style = Terminal::Style;

std::string frame_text(const trace::Frame& frame) {
  std::string text = frame.module_offset && !frame.line
                         ? fmt::format("{}+{:#x}", std::filesystem::path(frame.file).filename().string(),
                                       *frame.module_offset)
                     : frame.folder_length && !installed_path(frame.file)
                         ? frame.file.substr(frame.folder_length)
                         : short_path(source_path(frame));
  if (frame.line) text += fmt::format(":{}", *frame.line);
  if (frame.function) text += " in " + *frame.function;
  const auto version = version_of(frame);
  return version && !frame.module_offset ? fmt::format("{} (version {})", text, *version) : text;
}

std::string short_path(const std::string& file) {
  if (const auto installed = installed_path(file)) return std::string(*installed);
  std::error_code ignored;
  const std::string here = std::filesystem::current_path(ignored).string() + '/';
  return here.size() > 2 && file.starts_with(here) ? file.substr(here.size()) : file;
}

void print_line(Terminal& out, std::string_view lead, const Line& line, std::string_view after) {
  const trace::Frame* frame = line.main_frame();
  out.line("{}{}{}", lead, frame_text(frame), after);
  const std::string indent(lead.size() + 2, ' ');
  if (frame && frame->source) out.line("{}{}", indent, *frame->source);
  if (!line.location || line.inside.empty()) return;
  const FrameBytes& largest = line.inside.front();
  const std::string part =
      largest.bytes < line.bytes - line.bytes / 100 ? size_text(largest.bytes) + " of it " : "";
  out.line(Style::kFaint, "{}{}inside {}", indent, part, frame_text(*largest.frame));
}

void print_lines(Terminal& out, const std::vector<Line>& lines) {
  constexpr size_t kMostLines = 4;
  int64_t rest_bytes = 0, rest_lines = 0;
  for (size_t index = 0; index < lines.size(); ++index) {
    const Line& line = lines[index];
    if (index < kMostLines && line.bytes >= lines.front().bytes / 100) {
      print_line(out,
                 fmt::format("  {:>10} {:>12}  ", size_text(line.bytes), count_text(line.blocks, "block")),
                 line);
    } else {
      rest_bytes += line.bytes;
      ++rest_lines;
    }
  }
  if (rest_lines)
    out.line(Style::kFaint, "  {:>10} {:>12}  {}", size_text(rest_bytes), "",
             count_text(rest_lines, "more line"));
}

void print_process(Terminal& out, std::string_view lead, const ProcessSummary& summary) {
  const trace::Process& process = summary.trace->process;
  constexpr auto kEndings = trace::names("ended", "still running", "cut off", "recording stopped");
  const bool obeyed = summary.was_told_to_stop && summary.ending != Ending::kStopped;
  out.line(Style::kHeading, "{}{}", lead, process.command);
  std::string place = process.rank ? fmt::format("rank {}", *process.rank) : "";
  if (process.world_size > 1)
    place += fmt::format(" of {} on {}", process.world_size.value_or(0), process.host);
  if (summary.attempt > 1) place += fmt::format(", attempt {}", summary.attempt);
  if (summary.ending != Ending::kSnapshot) {
    out.line("  {}pid {}, {} after {:.1f} s{}", place.empty() ? "" : place + ", ", process.pid,
             obeyed ? "told to stop" : kEndings[static_cast<size_t>(summary.ending)],
             static_cast<double>(process.duration_ns) / 1e9,
             summary.simulated ? " of simulated GPU use" : " of GPU use");
  }
  for (const std::string& note : summary.notes) out.line("  note: {}", note);
}

}  // namespace gpumemtrace::analyzer
