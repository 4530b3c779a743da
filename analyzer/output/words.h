// The phrases that text and JSON have in common.
#pragma once
#include <string>

#include "analyzer/model/diff.h"

namespace gpumemtrace::analyzer {

// Three significant digits: "1.88 GiB".
std::string size_text(int64_t bytes);
std::string change_text(int64_t bytes);

// "1 block", "60 blocks"
std::string count_text(int64_t count, std::string_view noun);

// "GPU 0", "GPU 0 of rank 3", "the host"
std::string device_text(std::optional<int64_t> rank, int device);

std::string_view name_of(Change change);

std::vector<std::string> regression_reasons(const Diff& diff);

}  // namespace gpumemtrace::analyzer
