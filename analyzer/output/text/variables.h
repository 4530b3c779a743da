// The words for what a running process holds, which the Python package and the notebook show as they are.
#pragma once
#include "analyzer/results/notebook_traps.h"

namespace gpumemtrace::analyzer {

// The variable or one of its paths or, where there is no variable, why not.
std::string variable_name(const Variable& variable);
std::string path_text(const Variable& variable, const Holder& path);

// Several rows: its size, its largest paths, and the lines that allocated.
std::string variable_text(const Variable& variable);

// A paragraph for each trap.
std::string traps_text(const std::vector<Variable>& variables, const std::vector<Rerun>& reruns);

}  // namespace gpumemtrace::analyzer
