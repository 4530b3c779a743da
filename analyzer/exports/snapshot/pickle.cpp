#include "analyzer/exports/snapshot/pickle.h"

#include <utility>

#include "analyzer/output/io/terminal.h"

namespace gpumemtrace::analyzer::exports {

// The opcodes are named as in Python's pickletools.
Pickle::Pickle(ResultFile& out) : out_(out), bytes_("\x80\x04") {}  // PROTO 4

void Pickle::little_endian(uint64_t number, int size) {
  for (; size > 0; --size, number >>= 8) bytes_ += static_cast<char>(number);
}

void Pickle::value(int64_t number) {
  const int size = std::in_range<uint8_t>(number) ? 1 : std::in_range<int32_t>(number) ? 4 : 8;
  bytes_ += size == 1 ? "K" : size == 4 ? "J" : "\x8a\x08";  // BININT1, BININT, LONG1
  little_endian(number, size);
}

void Pickle::value(std::string_view text) {
  const std::string valid = printable(text);
  bytes_ += 'X';  // BINUNICODE
  little_endian(valid.size(), 4);
  bytes_ += valid;
}

void Pickle::word(const char* literal) {
  const auto [entry, is_new] = words_.try_emplace(literal);
  if (!is_new) return recall(entry->second);
  value(literal);
  entry->second = remember();
}

void Pickle::append() {
  constexpr size_t kBuffered = 1 << 16;
  bytes_ += 'a';  // APPEND
  if (bytes_.size() < kBuffered) return;
  out_.write(bytes_);
  bytes_.clear();
}

uint32_t Pickle::remember() {
  bytes_ += '\x94';  // MEMOIZE
  return remembered_++;
}

void Pickle::recall(uint32_t number) {
  const bool is_short = std::in_range<uint8_t>(number);
  bytes_ += is_short ? 'h' : 'j';  // BINGET, LONG_BINGET
  little_endian(number, is_short ? 1 : 4);
}

void Pickle::finish() { out_.write(bytes_ + '.'); }  // STOP

}  // namespace gpumemtrace::analyzer::exports
