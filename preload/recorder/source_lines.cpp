#include "preload/recorder/source_lines.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <memory>
#include <sstream>

#include "preload/stacks/cells.h"
#include "trace/source_line.h"

namespace gpumemtrace::recorder {
namespace {

constexpr int64_t kLongestDefinition = 500;  // lines

std::string trimmed(std::string_view line) {
  return std::string(trace::as_source_line(trace::without_byte_order_mark(line)));
}

bool begins_definition(const std::string& line) {
  return line.starts_with("def ") || line.starts_with("async def ") || line.starts_with("class ");
}

// Tells a line from its twins, of which a run may have reached only some.
void number_among_twins(const std::vector<std::string>& lines, int64_t number, trace::Frame& frame) {
  const auto line = lines.begin() + (number - 1);
  const auto first = std::find_if(std::reverse_iterator(line), lines.rend(), begins_definition).base();
  frame.twins_before = std::count(first, line, *line);
  frame.twins_after = std::count(line + 1, std::find_if(line + 1, lines.end(), begins_definition), *line);
}

std::unique_ptr<std::istream> open_source(const std::string& name,
                                          const std::filesystem::path& start_folder) {
  if (const auto cell = stacks::text_of_cell(name)) return std::make_unique<std::istringstream>(*cell);
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(start_folder / name, ignored)) return nullptr;
  return std::make_unique<std::ifstream>(start_folder / name);
}

}  // namespace

void add_source_lines(std::vector<trace::Frame>& frames, const std::filesystem::path& start_folder) {
  std::map<std::string, std::multimap<int64_t, trace::Frame*>> wanted;
  for (trace::Frame& frame : frames) {
    if (frame.line) wanted[frame.file].emplace(*frame.line, &frame);
  }
  for (const auto& [name, lines] : wanted) {
    const std::unique_ptr<std::istream> file = open_source(name, start_folder);
    if (!file) continue;
    std::vector<std::string> texts;
    for (std::string text;
         std::ssize(texts) < lines.rbegin()->first + kLongestDefinition && std::getline(*file, text);)
      texts.push_back(trimmed(text));
    for (const auto& [line, frame] : lines) {
      if (line < 1 || line > std::ssize(texts)) continue;
      frame->source = texts[line - 1];
      number_among_twins(texts, line, *frame);
    }
  }
}

}  // namespace gpumemtrace::recorder
