// The report: the viewer's page with its data inside.
#pragma once
#include <filesystem>

namespace gpumemtrace::analyzer {

void write_page(const std::filesystem::path& path, std::string_view json);

}  // namespace gpumemtrace::analyzer
