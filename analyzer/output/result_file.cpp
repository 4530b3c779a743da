#include "analyzer/output/result_file.h"

#include <unistd.h>

#include <fstream>
#include <iomanip>
#include <system_error>
#include <utility>

namespace gpumemtrace::analyzer {
namespace {

// `report -o *.db` is an easy slip, and a trace cannot be made again.
bool is_database(const std::filesystem::path& path) {
  std::string first_word;
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path, ignored)) std::ifstream(path) >> std::setw(7) >> first_word;
  return first_word == "SQLite";
}

}  // namespace

ResultFile::ResultFile(std::filesystem::path path, std::string_view noun) : path_(std::move(path)) {
  if (is_database(path_))
    throw std::runtime_error(path_.string() + ": will not write " + std::string(noun) + " over a database");
}

ResultFile::~ResultFile() {
  if (!stream_ || path_.empty()) return;
  fclose(stream_);
  std::error_code ignored;
  if (is_regular_file(symlink_status(path_, ignored))) remove(path_, ignored);
}

void ResultFile::fail() const {
  throw std::system_error(errno, std::generic_category(),
                          "cannot write " + (path_.empty() ? "the result" : path_.string()));
}

void ResultFile::open() {
  stream_ = path_.empty() ? stdout : fopen(path_.c_str(), "we");
  if (!stream_) fail();
  if (refuses_terminal_ && isatty(fileno(stream_)))
    throw std::runtime_error("this format is binary, and not for a terminal: give -o FILE, or redirect it");
}

void ResultFile::write(std::string_view bytes) {
  if (!stream_) open();
  if (fwrite(bytes.data(), 1, bytes.size(), stream_) != bytes.size()) fail();
}

void ResultFile::finish() {
  if (!stream_) open();
  if (fflush(stream_) != 0) fail();
  if (!path_.empty() && fclose(std::exchange(stream_, nullptr)) != 0) fail();
}

}  // namespace gpumemtrace::analyzer
