#include "analyzer/snapshots/snapshot.h"

#include <fmt/format.h>

#include "trace/format.h"

namespace gpumemtrace::analyzer::snapshots {
namespace {

// Far above any machine, and low enough that no sum overflows.
constexpr int64_t kMostBytes = int64_t{1} << 41, kMostBytesInAll = int64_t{1} << 58,
                  kLatestUs = int64_t{1} << 52;

int64_t required(const Fields& fields, Word key, int64_t most = Value::kLargest) {
  const Value value = fields[key];
  if (value.type() != Value::Type::kInteger || value.number() < 0 || value.number() > most) {
    throw trace::Error(fmt::format(
        "not a PyTorch memory snapshot, or a damaged one: a value of '{}' is missing or impossible",
        trace::name_of(key)));
  }
  return value.number();
}

bool has(const Fields& fields, Word key) { return fields[key] != Value(); }

int64_t or_zero(const Fields& fields, Word key, int64_t most = Value::kLargest) {
  return has(fields, key) ? required(fields, key, most) : 0;
}

class Parser {
 public:
  explicit Parser(std::istream& file) : pickle_(file) {}

  Snapshot parse() && {
    // torch.cuda.memory_snapshot() gives the segments alone.
    if (pickle_.root().type() == Value::Type::kList) {
      add_segments(pickle_.root());
      return std::move(snapshot_);
    }
    const Fields all = pickle_.open_dict(pickle_.root(), "what the pickle holds");
    if (!has(all, Word::kSegments))
      throw trace::Error("not a PyTorch memory snapshot: the pickle has no 'segments'");
    add_segments(all[Word::kSegments]);
    if (has(all, Word::kDeviceTraces)) add_histories(all[Word::kDeviceTraces]);
    if (has(all, Word::kAllocatorSettings)) add_settings(all[Word::kAllocatorSettings]);
    return std::move(snapshot_);
  }

 private:
  int64_t size_in(const Fields& fields, Word key) {
    const int64_t bytes = required(fields, key, kMostBytes);
    bytes_in_all_ += bytes;
    if (bytes_in_all_ > kMostBytesInAll)
      throw trace::Error("the snapshot is damaged: its sizes add up to an impossible one");
    return bytes;
  }

  // Before PyTorch 2.1, a block has a list of the allocations that it has served.
  Value frames_of_block(const Fields& block) {
    if (!has(block, Word::kHistory)) return block[Word::kFrames];
    const std::vector<Value> uses = pickle_.open_list(block[Word::kHistory], "a block's history");
    return uses.empty() ? Value() : pickle_.open_dict(uses.front(), "a block's allocation")[Word::kFrames];
  }

  void add_segments(Value list) {
    for (const Value item : pickle_.open_list(list, "'segments'")) {
      const Fields segment = pickle_.open_dict(item, "a segment");
      State& state = snapshot_.devices[static_cast<int>(or_zero(segment, Word::kDevice, INT8_MAX))].end;
      int64_t address = required(segment, Word::kAddress);
      state.segments[address] = {size_in(segment, Word::kTotalSize),
                                 snapshot_.stacks.of_frames(pickle_, segment[Word::kFrames]),
                                 or_zero(segment, Word::kIsExpandable) != 0};
      for (const Value part : pickle_.open_list(segment[Word::kBlocks], "'blocks'")) {
        const Fields block = pickle_.open_dict(part, "a block");
        const int64_t bytes = size_in(block, Word::kSize);
        if (bytes && !block[Word::kState].is(Word::kInactive)) {
          state.blocks[address] = {.bytes = bytes,
                                   .stack = snapshot_.stacks.of_frames(pickle_, frames_of_block(block)),
                                   .is_in_use = block[Word::kState].is(Word::kActiveAllocated)};
        }
        address += bytes;
      }
    }
  }

  Entry entry_of(const Fields& fields) {
    const Value action = fields[Word::kAction], frames = fields[Word::kFrames];
    if (pickle_.text(action).empty()) throw trace::Error("the snapshot is damaged: an entry has no action");
    Entry entry{.time_us = or_zero(fields, Word::kTimeUs, kLatestUs)};
    // Other actions, such as "snapshot" and "annotate", change nothing.
    const auto word = static_cast<Word>(action.number());
    if (action.type() != Value::Type::kWord || word < Word::kAlloc || word > Word::kOom) return entry;
    entry.action = word;
    if (word == Word::kOom) {
      entry.address = or_zero(fields, Word::kDeviceFree, kMostBytes);
      // PyTorch passes on any request, and its C++ pickler writes the largest as negative.
      const Value size = fields[Word::kSize];
      entry.bytes = size.number() < 0 ? Value::kLargest : required(fields, Word::kSize);
    } else {
      entry.address = required(fields, Word::kAddr);
      entry.bytes = size_in(fields, Word::kSize);
    }
    if (entry.is_request()) entry.stack = snapshot_.stacks.of_frames(pickle_, frames);
    snapshot_.has_stacks_in_history |= word == Word::kAlloc && entry.stack;
    return entry;
  }

  void add_histories(Value list) {
    const std::vector<Value> histories = pickle_.open_list(list, "'device_traces'");
    if (histories.size() > INT8_MAX + 1)
      throw trace::Error("the snapshot is damaged: it has too many devices");
    for (int device = 0; device < std::ssize(histories); ++device) {
      const std::vector<Value> items = pickle_.open_list(histories[device], "a device's history");
      std::vector<Entry> history;
      history.reserve(items.size());
      for (const Value item : items) history.push_back(entry_of(pickle_.open_dict(item, "an entry")));
      // PyTorch notes the snapshot itself on devices that it never used.
      if (std::ranges::count(history, Word::kEmpty, &Entry::action) < std::ssize(history))
        snapshot_.devices[device].history = std::move(history);
    }
  }

  void add_settings(Value dict) {
    const Fields fields = pickle_.open_dict(dict, "'allocator_settings'");
    Settings& settings = snapshot_.settings;
    snapshot_.is_our_export = has(fields, Word::kGpumemtrace);
    settings.text = pickle_.text(fields[Word::kAllocConf]);
    if (fields[Word::kMaxSplitSize].number() > 0)
      settings.max_split_bytes = required(fields, Word::kMaxSplitSize);
    if (!has(fields, Word::kRoundupDivisions)) return;
    const Fields divisions = pickle_.open_dict(fields[Word::kRoundupDivisions], "'roundup_power2_divisions'");
    for (size_t index = 0; index < kSizeClasses; ++index) {
      const auto key = static_cast<Word>(static_cast<size_t>(Word::kFirstSizeClass) + index);
      settings.divisions[index] = or_zero(divisions, key, INT32_MAX);
    }
  }

  Pickle pickle_;
  Snapshot snapshot_;
  int64_t bytes_in_all_ = 0;
};

}  // namespace

Snapshot parse_snapshot(std::istream& file) { return Parser(file).parse(); }

}  // namespace gpumemtrace::analyzer::snapshots
