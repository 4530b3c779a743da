// Stacks for flame-graph tools: "outermost;...;innermost bytes". Each device shows one layer at one moment,
// so its lines add up to a figure of the summary.
#include <ranges>
#include <unordered_map>

#include "analyzer/exports/export.h"
#include "analyzer/exports/names.h"
#include "analyzer/output/wording/lines.h"

namespace gpumemtrace::analyzer::exports {
namespace {

// The format has no escapes of its own, so a semicolon is written as a control character is.
std::string folded_word(std::string_view text) {
  std::string word;
  for (const char character : printable(text)) character == ';' ? word += "\\x3b" : word += character;
  return word;
}

// It ends in a bracket: flamegraph.pl gives a meaning to a number or "_[k]" at the end of a name.
std::string folded_frame(const trace::Frame& frame) {
  const std::string module = std::filesystem::path(frame.file).filename();
  const std::string place = frame.line ? fmt::format("{}:{}", short_path(source_path(frame)), *frame.line)
                            : frame.function
                                ? module
                                : fmt::format("{}+{:#x}", module, frame.module_offset.value_or(0));
  return folded_word(fmt::format("{} ({})", frame.function.value_or("?"), place));
}

using FrameTexts = std::unordered_map<const trace::Frame*, std::string>;

std::string folded_stack(const trace::Trace& trace, const trace::Site& site, FrameTexts& known) {
  // A segment's stack is only that of the first tensor in it.
  if (is_explained_by_tensors(trace, site)) return ";PyTorch's tensors and cache (see --layer tensor)";
  const auto frames = whole_stack(trace, site.stack, site.native_stack);
  std::string text;
  for (const trace::Frame* frame : std::views::reverse(frames)) {
    std::string& word = known[frame];
    if (word.empty()) word = ';' + folded_frame(*frame);
    text += word;
  }
  return frames.empty() ? ";(no stack)" : text;
}

void note_other_layers(const ProcessSummary& process, int device, Moment moment, Notes& notes) {
  const trace::Layer layer = device == trace::kHost ? trace::Layer::kPinned : trace::Layer::kDriver;
  std::vector<Share> shares = shares_at(process, device, layer, moment);
  std::erase_if(shares,
                [&](const Share& share) { return is_explained_by_tensors(*process.trace, *share.site); });
  if (shares.empty()) return;
  notes.add(device == trace::kHost
                ? "pinned host memory is left out: --layer pinned shows it"
                : "memory that was allocated outside PyTorch's cache is left out: --layer driver shows it");
}

}  // namespace

void write_folded(const Summary& summary, Moment moment, std::optional<trace::Layer> layer, Notes& notes,
                  ResultFile& out) {
  std::map<std::string, int64_t> stacks;
  FrameTexts frames;
  int devices = 0;
  for (const ProcessSummary& process : summary.processes) {
    const std::string owner =
        summary.processes.size() > 1 ? folded_word(process_name(summary, process)) + ';' : "";
    for (const int device : std::views::keys(process.devices)) {
      const trace::Layer shown = layer.value_or(main_layer(*process.trace, device));
      if (!layer && shown != trace::Layer::kDriver) note_other_layers(process, device, moment, notes);
      if (!layer && device == trace::kHost) continue;
      const std::string root = fmt::format("{}{} {} at the {}{}", owner, device_name(device), name_of(shown),
                                           name_of(moment), process.simulated ? " (simulated)" : "");
      const std::vector<Share> shares = shares_at(process, device, shown, moment);
      for (const Share& share : shares)
        stacks[root + folded_stack(*process.trace, *share.site, frames)] += share.bytes;
      devices += !shares.empty();
    }
  }
  for (const auto& [stack, bytes] : stacks) out.write(fmt::format("{} {}\n", stack, bytes));
  if (stacks.empty()) {
    notes.add(fmt::format("there are no stacks: nothing was allocated {}at the {}",
                          layer ? fmt::format("in the {} layer ", name_of(*layer)) : "", name_of(moment)));
  }
  if (devices > 1 && moment == Moment::kPeak)
    notes.add("each device is at its own peak, so their sum may never have been held at once");
}

}  // namespace gpumemtrace::analyzer::exports
