// The plain data in a stranger's pickle. No opcode that names code is carried out, nothing here recurses, and
// the memory stays in proportion to the file. docs/reference/snapshots.md has the limits.
#pragma once
#include <algorithm>
#include <array>
#include <istream>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/snapshots/words.h"

namespace gpumemtrace::analyzer::snapshots {

// A snapshot has hundreds of millions, so each is one machine word.
class Value {
 public:
  enum class Type : uint8_t { kNone, kInteger, kWord, kText, kList, kDict, kOther };
  static constexpr int64_t kLargest = (int64_t{1} << 54) - 1;  // greater numbers are read as this

  Value() = default;
  explicit Value(Type type, int64_t number = 0)
      : bits_(number << kNumberShift | static_cast<int64_t>(type)) {}

  Type type() const { return static_cast<Type>(bits_ & 7); }
  // An integer's value, or else the number of the word, the text or the container.
  int64_t number() const { return bits_ >> kNumberShift; }
  bool is(Word word) const { return type() == Type::kWord && number() == static_cast<int64_t>(word); }
  bool operator==(const Value&) const = default;

 private:
  friend class Pickle;
  // Between the type and the number lies the key, if the value is in a dictionary.
  static constexpr int kKeyShift = 3, kNumberShift = 9;
  static constexpr int64_t kKeyMask = 63;
  static_assert(kWords <= kKeyMask + 1);

  int64_t bits_ = 0;
};

// A key that is missing has None.
struct Fields {
  std::array<Value, kWords> values{};
  Value operator[](Word key) const { return values[static_cast<size_t>(key)]; }
};

// All members throw trace::Error, with the cause.
class Pickle {
 public:
  explicit Pickle(std::istream& file);

  Value root() const { return stack_.back(); }
  // Empty for what is no string.
  std::string_view text(Value value) const;
  // Lists with the same number have the same items, and most with the same items have the same number.
  uint32_t content_of(Value list) const { return contents_[list.number()]; }

  // A few bytes can refer to a large container again, or to one that it is in. So each opens only once.
  std::vector<Value> open_list(Value list, const char* what);
  Fields open_dict(Value dict, const char* what);

 private:
  class Bytes;
  // A container's content is its last batch of items, which names the one before.
  struct Batch {
    uint32_t previous = 0, start = 0, size = 0;
  };

  bool obey(uint8_t opcode, Bytes& bytes);
  void recall(uint64_t number);
  void remember(uint64_t number);
  void push_text(Bytes& bytes, uint64_t length);
  void push_container(Value::Type type);
  size_t start_of_last(size_t count) const;
  size_t pop_mark();
  uint32_t& content_before(size_t start, Value::Type type);
  void append(size_t start);
  void set_items(size_t start);
  uint32_t add_batch(uint32_t previous, size_t start);
  uint32_t open(Value container, Value::Type type, const char* what);
  void check_memory(uint64_t bytes_read) const;

  std::vector<Value> stack_, memo_, items_;
  std::vector<size_t> marks_;
  std::vector<Batch> batches_{Batch{}};
  std::vector<uint32_t> contents_;  // of each container
  std::vector<uint32_t> recent_;    // batches of lists, by their hashes
  std::vector<bool> is_opened_;
  std::string texts_;
  std::vector<uint32_t> text_ends_{0};
};

}  // namespace gpumemtrace::analyzer::snapshots
