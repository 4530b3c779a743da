#include "preload/metadata/source_lines.h"

#include <algorithm>

#include "preload/metadata/source_match.h"
#include "preload/stacks/cells.h"
#include "trace/source_line.h"

namespace gpumemtrace::recorder {
namespace {

// Bounds the work on generated code, whose functions can have any length.
constexpr int64_t kLongestDefinition = 500;  // lines

bool begins_definition(std::string_view line) {
  return line.starts_with("def ") || line.starts_with("async def ") || line.starts_with("class ");
}

// A view of one text of a file.
class SourceText {
 public:
  // A carriage return alone ends a line of Python too.
  explicit SourceText(std::string_view text) {
    for (text = trace::without_byte_order_mark(text); !text.empty();) {
      const auto is_end = [](char letter) { return letter == '\n' || letter == '\r'; };
      lines_.emplace_back(text.begin(), std::ranges::find_if(text, is_end));
      trimmed_.push_back(trace::as_source_line(lines_.back()));
      text.remove_prefix(lines_.back().size());
      text.remove_prefix(text.starts_with("\r\n") ? 2 : !text.empty());
    }
  }

  bool is_source_of(const stacks::Code& code) {
    const auto [answer, is_new] = answers_.try_emplace(&code);
    if (is_new) answer->second = recorder::is_source_of(code, lines_);
    return answer->second;
  }

  // The twins tell a line from others with its text, of which a run may have reached only some.
  Quote quote(int64_t number) const {
    const int64_t count = std::ssize(trimmed_);
    if (number < 1 || number > count) return {};
    const auto line = trimmed_.begin() + (number - 1);
    const auto top = std::reverse_iterator(line - std::min(number - 1, kLongestDefinition));
    const auto bottom = line + 1 + std::min(count - number, kLongestDefinition);
    return {.text = std::string(*line),
            .twins_before = std::count(
                std::find_if(std::reverse_iterator(line), top, begins_definition).base(), line, *line),
            .twins_after = std::count(line + 1, std::find_if(line + 1, bottom, begins_definition), *line)};
  }

 private:
  std::vector<std::string_view> lines_, trimmed_;
  std::map<const stacks::Code*, bool> answers_;
};

// All the texts that the code can have come from must agree on the line.
Quote quote_running(const stacks::RunningLine& running, std::span<SourceText> texts, bool is_certain) {
  Quote agreed;
  for (SourceText& text : texts) {
    if (!is_certain && !text.is_source_of(*running.code)) continue;
    const Quote quote = text.quote(running.line);
    if (!agreed.text) {
      agreed = quote;
    } else if (quote.text != agreed.text) {
      return {};
    }
  }
  return agreed;
}

}  // namespace

void SourceLines::add_to(std::vector<trace::Frame>& frames, const std::vector<stacks::RunningLine>& running) {
  std::map<std::string_view, std::vector<const stacks::RunningLine*>> by_file;
  for (const stacks::RunningLine& line : running) by_file[line.file].push_back(&line);
  std::vector<trace::Frame> withdrawn;
  for (const auto& [name, lines] : by_file) {
    const auto cell = stacks::text_of_cell(std::string(name));
    const SourceFile file = cell ? SourceFile{{*cell}, true} : files_.read(std::string(name));
    std::vector<SourceText> texts(file.texts.begin(), file.texts.end());
    for (const stacks::RunningLine* line : lines) {
      const Quote quote = quote_running(*line, texts, file.is_certain);
      Quote& known = quoted_.try_emplace({line->line, line->file, line->function}, quote).first->second;
      if (!known.text || known.text == quote.text || (!quote.text && texts.size() < 2)) continue;
      // As after a reload: the frame may now stand for two texts.
      known.text.reset();
      if (known.frame)
        withdrawn.push_back(
            {.id = known.frame, .file = line->file, .function = line->function, .line = line->line});
    }
  }
  for (trace::Frame& frame : frames) {
    const auto found = quoted_.find({frame.line.value_or(0), frame.file, frame.function.value_or("")});
    if (found == quoted_.end()) continue;
    Quote& known = found->second;
    known.frame = frame.id;
    frame.source = known.text;
    frame.twins_before = known.twins_before;
    frame.twins_after = known.twins_after;
  }
  frames.insert(frames.end(), withdrawn.begin(), withdrawn.end());
}

}  // namespace gpumemtrace::recorder
