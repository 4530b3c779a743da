// The texts that the job's Python files have had while it ran. One thread uses it.
#pragma once
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace gpumemtrace::recorder {

struct SourceFile {
  std::vector<std::string> texts;
  // There is one text, and the file had it before the job could read it.
  bool is_certain = false;
};

// As the command gives it. Empty if that names no Python file.
std::filesystem::path main_script_path();

class SourceFiles {
 public:
  explicit SourceFiles(std::filesystem::path start_folder);

  // Reads the file again.
  SourceFile read(const std::string& name);

 private:
  std::filesystem::path start_folder_;
  std::map<std::filesystem::path, SourceFile> kept_;
  size_t kept_bytes_ = 0;
};

}  // namespace gpumemtrace::recorder
