// The report: the viewer's page with its data inside.
#pragma once
#include "analyzer/output/io/result_file.h"

namespace gpumemtrace::analyzer {

// Throws if the path is that of a file which is not one of our pages.
ResultFile page_file(const std::filesystem::path& path);

void write_page(ResultFile& file, std::string_view json);

}  // namespace gpumemtrace::analyzer
