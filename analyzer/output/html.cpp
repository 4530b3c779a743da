#include "analyzer/output/html.h"

#include <fstream>
#include <iomanip>
#include <system_error>

#include "embedded/viewer_page.h"

namespace gpumemtrace::analyzer {
namespace {

// `report -o *.db` is an easy slip, and a trace cannot be made again.
bool is_database(const std::filesystem::path& path) {
  std::string first_word;
  if (std::filesystem::is_regular_file(path)) std::ifstream(path) >> std::setw(7) >> first_word;
  return first_word == "SQLite";
}

}  // namespace

void write_page(const std::filesystem::path& path, std::string_view json) {
  if (is_database(path))
    throw std::runtime_error(path.string() + ": will not write a report over a database");
  constexpr std::string_view kPlaceholder = "__GPUMEMTRACE_DATA__";
  const std::string_view page = embedded::viewer_page();
  const size_t place = page.find(kPlaceholder);
  std::ofstream file(path);
  file << page.substr(0, place);
  // In JSON a '<' can only be in a string, and in a page it could end the script.
  for (const char character : json) character == '<' ? file << "\\u003c" : file << character;
  file << page.substr(place + kPlaceholder.size());
  file.close();
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

}  // namespace gpumemtrace::analyzer
