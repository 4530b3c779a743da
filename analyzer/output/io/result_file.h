// Where a result goes: a file, or stdout. The file is left as it is until there is something to write.
#pragma once
#include <cstdio>
#include <filesystem>

namespace gpumemtrace::analyzer {

class ResultFile {
 public:
  // Without a path, stdout. Throws if a file is there that does not begin with `signature`, a regular
  // expression. `noun` is for that error: "a page".
  ResultFile(std::filesystem::path path, std::string_view noun, std::string_view signature = {});
  // Removes a file that was begun and not finished.
  ~ResultFile();
  ResultFile(const ResultFile&) = delete;
  ResultFile& operator=(const ResultFile&) = delete;

  // For binary results.
  void refuse_terminal() { refuses_terminal_ = true; }
  void write(std::string_view bytes);
  void finish();

 private:
  void open();
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  FILE* stream_ = nullptr;
  bool refuses_terminal_ = false;
};

}  // namespace gpumemtrace::analyzer
