#include "preload/recorder/source_lines.h"

#include <fstream>
#include <map>

namespace gpumemtrace::recorder {
namespace {

constexpr size_t kLongestLine = 200;

std::string trimmed(std::string_view line) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  line.remove_prefix(std::min(line.find_first_not_of(" \t\r"), line.size()));
  return std::string(line.substr(0, std::min(line.find_last_not_of(" \t\r") + 1, kLongestLine)));
}

}  // namespace

void add_source_lines(std::vector<trace::Frame>& frames, const std::filesystem::path& start_folder) {
  std::map<std::string, std::multimap<int64_t, trace::Frame*>> wanted;
  for (trace::Frame& frame : frames) {
    if (frame.line) wanted[frame.file].emplace(*frame.line, &frame);
  }
  for (const auto& [name, lines] : wanted) {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(start_folder / name, ignored)) continue;
    std::ifstream file(start_folder / name);
    std::string text;
    int64_t number = 0;
    for (const auto& [line, frame] : lines) {
      while (number < line && std::getline(file, text)) ++number;
      if (number == line) frame->source = trimmed(text);
    }
  }
}

}  // namespace gpumemtrace::recorder
