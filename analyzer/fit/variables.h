// What --vary asks for, and the commands that come of it.
#pragma once
#include <string>

#include "analyzer/fit/search.h"

namespace gpumemtrace::analyzer {

using Words = std::vector<std::string>;

struct Setting {
  std::string name, value;
};
using Settings = std::vector<Setting>;

struct Variation {
  std::vector<Settings> combinations{Settings{}};  // of the listed values
  std::string range_name{};
  std::optional<Range> range{};

  bool is_empty() const { return !range && combinations[0].empty(); }
};

// Each option is NAME=LOW..HIGH or NAME=A,B,... Throws std::invalid_argument for a bad one, for a name that
// the command does not have, and for what in the command is meant as a name and has no values.
Variation parse_variation(const Words& options, const Words& command);

// With each {NAME} replaced. A word of which that leaves nothing is dropped.
Words command_with(const Words& command, const Settings& settings);

}  // namespace gpumemtrace::analyzer
