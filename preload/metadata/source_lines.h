// Copies each Python frame's line of source into the trace. The trace then reads the same on another machine
// and after an edit, and the analyzer never has to open a Python file.
#pragma once
#include "preload/metadata/source_files.h"
#include "preload/stacks/running_lines.h"

namespace gpumemtrace::recorder {

struct Quote {
  std::optional<std::string> text{};
  int64_t twins_before = 0, twins_after = 0;
  int64_t frame = 0;  // once that has come
};

class SourceLines {
 public:
  explicit SourceLines(std::filesystem::path start_folder) : files_(std::move(start_folder)) {}

  // A frame gets the text that ran, or none if that is not known. `running` has the lines of these frames
  // that earlier calls did not. A frame is added again, without its text, once another text has run in its
  // place.
  void add_to(std::vector<trace::Frame>& frames, const std::vector<stacks::RunningLine>& running);

 private:
  SourceFiles files_;
  std::map<std::tuple<int64_t, std::string, std::string>, Quote> quoted_;
};

}  // namespace gpumemtrace::recorder
