// A notebook's cells, which Python knows by the names of files that do not exist.
#pragma once
#include <optional>
#include <string>

#include "trace/rows.h"

namespace gpumemtrace::stacks {

// Where the code of one such file is.
struct CellPlace {
  std::string cell;          // empty for nowhere
  int64_t lines_before = 0;  // as above the body of a magic
  bool is_shared = false;    // other cells compile under that name too, so only its top level is this one's
};

void add_cell(const std::string& cell, std::string text);
// For the frames that are named from now on.
void place_file(const std::string& file, CellPlace place);

void move_into_cell(trace::Frame& frame);
std::optional<std::string> text_of_cell(const std::string& cell);

}  // namespace gpumemtrace::stacks
