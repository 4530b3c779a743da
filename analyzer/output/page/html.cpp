#include "analyzer/output/page/html.h"

#include "embedded/viewer_page.h"

namespace gpumemtrace::analyzer {

ResultFile page_file(const std::filesystem::path& path) {
  if (path.empty()) throw std::runtime_error("cannot write a report to a file without a name");
  return {path, "a page",
          R"(<!doctype html>[\s\S]*Content-Security-Policy[\s\S]*<title>gpumemtrace</title>)"};
}

void write_page(ResultFile& file, std::string_view json) {
  constexpr std::string_view kPlaceholder = "__GPUMEMTRACE_DATA__";
  const std::string_view page = embedded::viewer_page();
  const size_t place = page.find(kPlaceholder);
  file.write(page.substr(0, place));
  // In JSON a '<' can only be in a string, and in a page it could end the script.
  for (size_t at = json.find('<'); at != std::string_view::npos; at = json.find('<')) {
    file.write(json.substr(0, at));
    file.write("\\u003c");
    json.remove_prefix(at + 1);
  }
  file.write(json);
  file.write(page.substr(place + kPlaceholder.size()));
  file.finish();
}

}  // namespace gpumemtrace::analyzer
