#include "analyzer/snapshots/pickle.h"

#include <fmt/format.h>

#include <cstring>
#include <span>

#include "trace/format.h"

namespace gpumemtrace::analyzer::snapshots {
namespace {

using Type = Value::Type;

constexpr size_t kDeepestMarks = 32, kLongestText = 4096, kRecentBatches = 1 << 17;
// PyTorch's files take less than their own size, and our exports about twice theirs.
constexpr uint64_t kMemoryForAnyFile = 32 << 20, kMemoryPerByte = 4, kMostMemoryGib = 3;

// As in Python's pickletools.
enum Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2,
  kTuple3,
  kNewTrue,
  kNewFalse,
  kLong1,
  kShortBinUnicode = 0x8c,
  kMemoize = 0x94,
  kFrame
};
// GLOBAL, INST, OBJ, REDUCE, BUILD, PERSID, BINPERSID, NEWOBJ, EXT1, EXT2, EXT4, NEWOBJ_EX and STACK_GLOBAL.
constexpr std::string_view kOpcodesOfCode = "cioRbPQ\x81\x82\x83\x84\x92\x93";

[[noreturn]] void damaged(std::string_view fault) {
  throw trace::Error(fmt::format("the pickle is damaged: {}", fault));
}

[[noreturn]] void refuse_opcode(uint8_t opcode) {
  if (kOpcodesOfCode.find(static_cast<char>(opcode)) != std::string_view::npos)
    throw trace::Error("not a PyTorch memory snapshot: the pickle names Python code, none of which was run");
  throw trace::Error(
      fmt::format("not a PyTorch memory snapshot, or a damaged one: it has the opcode {:#04x}", opcode));
}

}  // namespace

// Reads in pieces, so that the file is never all in memory.
class Pickle::Bytes {
 public:
  Bytes(std::istream& file, const Pickle& pickle) : file_(file), pickle_(pickle) {}

  // No more than kLongestText. They last until the next call.
  const char* take(size_t count) {
    if (static_cast<size_t>(end_ - next_) < count) [[unlikely]]
      refill(count);
    next_ += count;
    return next_ - count;
  }

  template <class Number>
  Number number() {
    Number value = 0;
    std::memcpy(&value, take(sizeof value), sizeof value);
    return value;
  }

  void skip(uint64_t count) {
    for (; count > kLongestText; count -= kLongestText) take(kLongestText);
    take(count);
  }

  int64_t long_integer() {
    const std::string_view digits = [&](size_t count) {
      return std::string_view(take(count), count);
    }(number<uint8_t>());
    int64_t value = !digits.empty() && digits.back() < 0 ? -1 : 0;
    for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit)
      value = std::clamp(value << 8 | static_cast<uint8_t>(*digit), -Value::kLargest, Value::kLargest);
    return value;
  }

 private:
  [[gnu::noinline]] void refill(size_t wanted) {
    pickle_.check_memory(read_);
    const ptrdiff_t left = end_ - next_;
    std::memmove(buffer_.data(), next_, left);
    file_.read(buffer_.data() + left, std::ssize(buffer_) - left);
    if (file_.bad()) throw trace::Error("the file cannot be read");
    read_ += file_.gcount();
    next_ = buffer_.data();
    end_ = next_ + left + file_.gcount();
    if (static_cast<size_t>(end_ - next_) < wanted) throw trace::Error("the pickle is cut short");
  }

  std::istream& file_;
  const Pickle& pickle_;
  std::vector<char> buffer_ = std::vector<char>(1 << 16);
  const char *next_ = buffer_.data(), *end_ = next_;
  uint64_t read_ = 0;
};

inline void Pickle::recall(uint64_t number) {
  if (number >= memo_.size()) damaged("it refers to a value that it never had");
  stack_.push_back(memo_[number]);
}

Pickle::Pickle(std::istream& file) : recent_(kRecentBatches) {
  Bytes bytes(file, *this);
  for (bool goes_on = true; goes_on;) {
    // Nearly all of a snapshot is references to frames.
    const auto opcode = bytes.number<uint8_t>();
    if (opcode == kLongBinGet) {
      recall(bytes.number<uint32_t>());
    } else if (opcode == kBinGet) {
      recall(bytes.number<uint8_t>());
    } else {
      goes_on = obey(opcode, bytes);
    }
  }
  if (stack_.size() != 1 || !marks_.empty()) damaged("it does not end with one value");
  memo_ = std::vector<Value>();
  is_opened_.resize(contents_.size());
}

bool Pickle::obey(uint8_t opcode, Bytes& bytes) {
  const auto push_integer = [&](int64_t value) { stack_.emplace_back(Type::kInteger, value); };
  const auto skip_value = [&](uint64_t length) {
    bytes.skip(length);
    stack_.emplace_back(Type::kOther);
  };
  const auto make_tuple = [&](size_t start) {
    stack_.resize(start);
    stack_.emplace_back(Type::kOther);
  };
  // clang-format off
  switch (opcode) {
    case kStop: return false;
    case kProto: bytes.skip(1); break;
    case kFrame: bytes.skip(8); break;
    case kNone: stack_.emplace_back(); break;
    case kNewTrue: push_integer(1); break;
    case kNewFalse: push_integer(0); break;
    case kBinInt1: push_integer(bytes.number<uint8_t>()); break;
    case kBinInt2: push_integer(bytes.number<uint16_t>()); break;
    case kBinInt: push_integer(bytes.number<int32_t>()); break;
    case kLong1: push_integer(bytes.long_integer()); break;
    case kBinFloat: skip_value(8); break;
    case kShortBinBytes: skip_value(bytes.number<uint8_t>()); break;
    case kBinBytes: skip_value(bytes.number<uint32_t>()); break;
    case kShortBinUnicode: push_text(bytes, bytes.number<uint8_t>()); break;
    case kBinUnicode: push_text(bytes, bytes.number<uint32_t>()); break;
    case kEmptyList: push_container(Type::kList); break;
    case kEmptyDict: push_container(Type::kDict); break;
    case kEmptyTuple: make_tuple(stack_.size()); break;
    case kTuple1: case kTuple2: case kTuple3: make_tuple(start_of_last(opcode - kTuple1 + 1)); break;
    case kTuple: make_tuple(pop_mark()); break;
    case kAppend: append(start_of_last(1)); break;
    case kAppends: append(pop_mark()); break;
    case kSetItem: set_items(start_of_last(2)); break;
    case kSetItems: set_items(pop_mark()); break;
    case kMemoize: remember(memo_.size()); break;
    case kBinPut: remember(bytes.number<uint8_t>()); break;
    case kLongBinPut: remember(bytes.number<uint32_t>()); break;
    case kMark: marks_.push_back(stack_.size()); break;
    default: refuse_opcode(opcode);
  }
  // clang-format on
  if (marks_.size() > kDeepestMarks)
    throw trace::Error(
        fmt::format("not a PyTorch memory snapshot: it is nested more than {} deep", kDeepestMarks));
  return true;
}

void Pickle::remember(uint64_t number) {
  if (number != memo_.size()) damaged("it numbers its values out of order");
  memo_.push_back(stack_[start_of_last(1)]);
}

void Pickle::push_text(Bytes& bytes, uint64_t length) {
  const size_t kept = std::min(length, kLongestText);
  const std::string_view text(bytes.take(kept), kept);
  if (const auto word = trace::named<Word>(text)) {
    stack_.emplace_back(Type::kWord, static_cast<int64_t>(*word));
    return;
  }
  stack_.emplace_back(Type::kText, std::ssize(text_ends_) - 1);
  text_ends_.push_back(texts_.append(text).size());
  bytes.skip(length - kept);
}

void Pickle::push_container(Type type) {
  stack_.emplace_back(type, std::ssize(contents_));
  contents_.push_back(0);
}

size_t Pickle::start_of_last(size_t count) const {
  if (stack_.size() < count + (marks_.empty() ? 0 : marks_.back())) damaged("a value is missing");
  return stack_.size() - count;
}

size_t Pickle::pop_mark() {
  if (marks_.empty()) damaged("a mark is missing");
  const size_t start = marks_.back();
  marks_.pop_back();
  return start;
}

uint32_t& Pickle::content_before(size_t start, Type type) {
  if (start == 0 || stack_[start - 1].type() != type) damaged("it adds items to what cannot hold them");
  return contents_[stack_[start - 1].number()];
}

uint32_t Pickle::add_batch(uint32_t previous, size_t start) {
  const auto added = std::span(stack_).subspan(start);
  batches_.push_back({previous, static_cast<uint32_t>(items_.size()), static_cast<uint32_t>(added.size())});
  items_.insert(items_.end(), added.begin(), added.end());
  return batches_.size() - 1;
}

// Each entry has a list of its own for its stack, but few stacks differ.
void Pickle::append(size_t start) {
  uint32_t& content = content_before(start, Type::kList);
  const auto added = std::span(stack_).subspan(start);
  if (added.empty()) return;
  const std::string_view raw(reinterpret_cast<const char*>(added.data()), added.size_bytes());
  uint32_t& recent = recent_[(std::hash<std::string_view>()(raw) + content) % kRecentBatches];
  const Batch known = batches_[recent];
  if (known.previous != content || known.size != added.size() ||
      std::memcmp(items_.data() + known.start, raw.data(), raw.size()) != 0)
    recent = add_batch(content, start);
  content = recent;
  stack_.resize(start);
}

void Pickle::set_items(size_t start) {
  uint32_t& content = content_before(start, Type::kDict);
  if ((stack_.size() - start) % 2) damaged("a key has no value");
  size_t kept = start;
  for (size_t at = start; at < stack_.size(); at += 2) {
    if (stack_[at].type() == Type::kWord)
      stack_[kept++].bits_ = stack_[at + 1].bits_ | stack_[at].number() << Value::kKeyShift;
  }
  stack_.resize(kept);
  if (kept > start) content = add_batch(content, start);
  stack_.resize(start);
}

void Pickle::check_memory(uint64_t bytes_read) const {
  const auto bytes_of = [](const auto&... all) { return (std::span(all).size_bytes() + ...); };
  const uint64_t held = bytes_of(stack_, memo_, items_, batches_, contents_, texts_, text_ends_);
  if (held > kMemoryForAnyFile + kMemoryPerByte * bytes_read)
    throw trace::Error("not a PyTorch memory snapshot: it has far more values than one of its size");
  if (held > kMostMemoryGib << 30) {
    throw trace::Error(
        fmt::format("reading it takes more than {} GiB: record it with a lower max_entries", kMostMemoryGib));
  }
}

std::string_view Pickle::text(Value value) const {
  if (value.type() == Type::kWord) return names_of(Word{})[value.number()];
  if (value.type() != Type::kText) return {};
  const uint32_t start = text_ends_[value.number()];
  return std::string_view(texts_).substr(start, text_ends_[value.number() + 1] - start);
}

uint32_t Pickle::open(Value container, Type type, const char* what) {
  if (container.type() != type) {
    throw trace::Error(fmt::format("not a PyTorch memory snapshot: {} is not a {}", what,
                                   type == Type::kList ? "list" : "dictionary"));
  }
  const uint32_t content = content_of(container);
  if (content && is_opened_[container.number()])
    throw trace::Error(
        fmt::format("not a PyTorch memory snapshot: {} is there twice, or within itself", what));
  is_opened_[container.number()] = true;
  return content;
}

std::vector<Value> Pickle::open_list(Value list, const char* what) {
  std::vector<Value> all;
  for (uint32_t at = open(list, Type::kList, what); at; at = batches_[at].previous) {
    const auto items = std::span(items_).subspan(batches_[at].start, batches_[at].size);
    all.insert(all.end(), items.rbegin(), items.rend());
  }
  std::ranges::reverse(all);
  return all;
}

Fields Pickle::open_dict(Value dict, const char* what) {
  Fields fields;
  for (uint32_t at = open(dict, Type::kDict, what); at; at = batches_[at].previous) {
    for (const Value item : std::span(items_).subspan(batches_[at].start, batches_[at].size))
      fields.values[item.bits_ >> Value::kKeyShift & Value::kKeyMask] = Value(item.type(), item.number());
  }
  return fields;
}

}  // namespace gpumemtrace::analyzer::snapshots
