// Writes a Python pickle as it goes, with only the opcodes that the unpickler in PyTorch's viewer knows.
#pragma once
#include <unordered_map>

#include "analyzer/output/io/result_file.h"

namespace gpumemtrace::analyzer::exports {

class Pickle {
 public:
  explicit Pickle(ResultFile& out);

  void value(int64_t number);
  void value(std::string_view text);
  void boolean(bool truth) { bytes_ += truth ? '\x88' : '\x89'; }
  // A literal, which is stored once however often it is written.
  void word(const char* literal);
  void item(const char* key, const auto& content) {
    word(key);
    value(content);
  }

  void begin_list() { bytes_ += ']'; }
  // Puts the value just written at the end of the list before it.
  void append();
  // Keys and values take turns in between.
  void begin_dict() { bytes_ += "}("; }
  void end_dict() { bytes_ += 'u'; }

  // Numbers the value just written, so that `recall` can write the same object again.
  uint32_t remember();
  void recall(uint32_t number);

  void finish();

 private:
  void little_endian(uint64_t number, int size);

  ResultFile& out_;
  std::string bytes_;
  uint32_t remembered_ = 0;
  std::unordered_map<const char*, uint32_t> words_;
};

}  // namespace gpumemtrace::analyzer::exports
