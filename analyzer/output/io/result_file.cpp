#include "analyzer/output/io/result_file.h"

#include <unistd.h>

#include <fstream>
#include <regex>
#include <system_error>
#include <utility>

namespace gpumemtrace::analyzer {
namespace {

// Enough for a page's title, and for the root of a folded stack.
constexpr size_t kHeadBytes = 1024;

// `-o train.py` and `-o *.db` are easy slips. An empty file, a pipe or a device has nothing to lose.
bool may_replace(const std::filesystem::path& path, std::string_view signature) {
  std::error_code ignored;
  if (!is_regular_file(path, ignored) || file_size(path, ignored) == 0) return true;
  std::string head(kHeadBytes, '\0');
  head.resize(std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head)).gcount());
  return !signature.empty() && std::regex_search(head, std::regex(signature.begin(), signature.end()),
                                                 std::regex_constants::match_continuous);
}

}  // namespace

ResultFile::ResultFile(std::filesystem::path path, std::string_view noun, std::string_view signature)
    : path_(std::move(path)) {
  if (!may_replace(path_, signature)) {
    throw std::runtime_error(path_.string() + ": will not replace a file that is not " + std::string(noun) +
                             " from gpumemtrace; give another name, or remove it first");
  }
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
