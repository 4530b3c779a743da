#include "analyzer/snapshots/replay.h"

#include <fmt/format.h>

#include <memory>
#include <queue>
#include <ranges>

#include "analyzer/model/thresholds.h"
#include "analyzer/snapshots/calls.h"
#include "analyzer/snapshots/history.h"
#include "preload/aggregate/ledger.h"
#include "trace/fact_names.h"
#include "trace/format.h"

namespace gpumemtrace::analyzer::snapshots {
namespace {

using trace::Action;
using trace::Space;

constexpr int64_t kLongestHistoryUs = int64_t{1} << 45;  // a year
constexpr int64_t kMostReservedBytes = int64_t{1} << (trace::kNodeNumberShift - 1);
// The ledger goes through all live blocks at each, so it is told only of these and the last.
constexpr int64_t kFirstFailuresKept = 7;

// One device's allocator.
class Player {
 public:
  Player(aggregate::Ledger& ledger, const Settings& settings, int number, const Device& device)
      : ledger_(ledger),
        settings_(settings),
        device_(device),
        number_(static_cast<int8_t>(number)),
        last_free_(tells_of(device, Word::kFreeCompleted) ? Word::kFreeCompleted : Word::kFreeRequested) {}

  const Entry* next() const { return played_ < device_.history.size() ? &device_.history[played_] : nullptr; }

  void begin(const State& start) {
    for (const auto& [address, segment] : start.segments) add_segment(address, segment);
    for (const auto& [address, block] : start.blocks) add_block(address, block);
  }

  void play_next(int64_t time_ns, bool tells_failure) {
    const Entry& entry = device_.history[played_++];
    now_ns_ = time_ns;
    if (entry.is_request()) follow_call(entry);
    if (entry.action == Word::kAlloc) {
      const int64_t bytes =
          entry.is_rounded ? entry.bytes : block_bytes(state_, settings_, entry.address, entry.bytes);
      add_block(entry.address, {bytes, entry.stack});
    } else if (entry.action == Word::kFreeRequested || entry.action == Word::kFreeCompleted) {
      free_block(entry.address, entry.action == last_free_);
    } else if (entry.action == Word::kSegmentAlloc || entry.action == Word::kSegmentMap) {
      add_segment(entry.address, {entry.bytes, entry.stack, entry.action == Word::kSegmentMap});
    } else if (entry.action == Word::kSegmentFree || entry.action == Word::kSegmentUnmap) {
      remove_segments(entry.address, entry.bytes);
    } else if (entry.action == Word::kOom && tells_failure) {
      fail(entry);
    }
  }

  // Frees the blocks that the snapshot's state does not have. Returns how many frees the history thus lacks.
  int64_t end(int64_t time_ns) {
    now_ns_ = time_ns;
    for (const auto& [address, block] : state_.blocks) {
      const auto last = device_.end.blocks.find(address);
      if (!block.is_in_use || (last != device_.end.blocks.end() && last->second.is_in_use)) continue;
      tell_of_tensor(Action::kFree, address);
      // Unless `skip_actions` left out only the request.
      missing_frees_ += last == device_.end.blocks.end();
    }
    return missing_frees_;
  }

 private:
  void tell(trace::Event event) {
    event.device = number_;
    event.time_ns = now_ns_;
    event.thread = static_cast<uint8_t>(number_);
    ledger_.apply(event);
  }

  void follow_call(const Entry& request) {
    // This role makes each call an iteration, and gives what is in it no phase.
    static constexpr trace::EntryPoint kCall{"", trace::Category::kOther, trace::Role::kBatch};
    if (is_in_call_ && (request.begins_call || !request.is_in_call))
      tell({.action = Action::kReturn, .entry = &kCall});
    if (request.begins_call) tell({.action = Action::kEnter, .entry = &kCall});
    is_in_call_ = request.is_in_call;
  }

  void tell_of_tensor(Action action, int64_t address, int64_t bytes = 0,
                      trace::StackId stack = trace::kNoStack) {
    tell({.action = action,
          .stack = stack,
          .address = static_cast<uint64_t>(address),
          .bytes = bytes,
          .detail = static_cast<uint64_t>(reserved_bytes_)});
  }

  // The ledger learns what is reserved from the events of tensors. No block has this address.
  void tell_reserved() { tell_of_tensor(Action::kFree, -1); }

  void add_block(int64_t address, const Block& block) {
    Block& known = state_.blocks.try_emplace(address, Block{.is_in_use = false}).first->second;
    missing_frees_ += known.is_in_use;
    known = block;
    if (block.is_in_use) tell_of_tensor(Action::kAllocate, address, block.bytes, block.stack);
  }

  // PyTorch counts a block as free at once, but gives its place to another only when all streams are done.
  void free_block(int64_t address, bool is_complete) {
    const auto found = state_.blocks.find(address);
    if (found == state_.blocks.end()) return;
    if (std::exchange(found->second.is_in_use, false)) tell_of_tensor(Action::kFree, address);
    if (is_complete) state_.blocks.erase(found);
  }

  void tell_of_segment(int64_t address, const Segment& segment) {
    reserved_bytes_ += segment.bytes;
    if (reserved_bytes_ > kMostReservedBytes)
      throw trace::Error("the snapshot is damaged: its sizes add up to an impossible one");
    const auto place = static_cast<uint64_t>(address);
    tell({.space = segment.is_expandable ? Space::kHandle : Space::kDevice,
          .in_cache = true,
          .stack = segment.stack,
          .address = place,
          .bytes = segment.bytes,
          .api = segment.is_expandable ? "cuMemCreate" : "cudaMalloc"});
    if (!segment.is_expandable) return;
    // The address serves as the handle, which then lives as long as its mapping.
    tell({.action = Action::kMap,
          .space = Space::kHandle,
          .address = place,
          .bytes = segment.bytes,
          .detail = place});
    tell({.action = Action::kFree, .space = Space::kHandle, .address = place});
  }

  void add_segment(int64_t address, const Segment& segment) {
    if (segment.bytes == 0) return;
    remove_segments(address, segment.bytes);
    state_.segments[address] = segment;
    tell_of_segment(address, segment);
    tell_reserved();
  }

  void remove_segments(int64_t address, int64_t bytes) {
    const Cut cut = cut_out(state_, address, bytes);
    for (const auto& [start, segment] : cut.removed) {
      reserved_bytes_ -= segment.bytes;
      tell({.action = segment.is_expandable ? Action::kUnmap : Action::kFree,
            .space = Space::kDevice,
            .address = static_cast<uint64_t>(start),
            .bytes = segment.bytes});
    }
    for (const auto& [start, segment] : cut.kept) tell_of_segment(start, segment);
    tell_reserved();
  }

  void fail(const Entry& entry) {
    const int64_t free_bytes = entry.address;
    tell_of_tensor(Action::kOutOfMemory, 0, entry.bytes, entry.stack);
    aggregate::Inventory inventory{
        .facts = {{std::string(trace::FactName("free_bytes")), std::to_string(free_bytes)}},
        .failed_device = number_};
    // With more than that free, the limit was a memory fraction, which the snapshot does not have.
    if (entry.bytes + kLargestRounding > free_bytes)
      inventory.facts.emplace_back(trace::FactName("allowed_bytes"),
                                   std::to_string(reserved_bytes_ + free_bytes));
    ledger_.add_inventory(inventory);
  }

  aggregate::Ledger& ledger_;
  const Settings& settings_;
  const Device& device_;
  int8_t number_;
  Word last_free_;
  State state_;
  size_t played_ = 0;
  bool is_in_call_ = false;
  int64_t now_ns_ = 0, reserved_bytes_ = 0, missing_frees_ = 0;
};

struct Totals {
  int64_t entries = 0, failures = 0, first_us = 0, duration_ns = 0, missing_frees = 0;
};

// The devices' histories are merged by time. Without times, an entry takes a microsecond.
void play_histories(std::vector<Player>& players, Totals& totals) {
  using Pending = std::pair<int64_t, Player*>;
  std::priority_queue<Pending, std::vector<Pending>, std::greater<>> pending;
  for (Player& player : players) {
    if (player.next()) pending.emplace(player.next()->time_us, &player);
  }
  totals.first_us = pending.empty() ? 0 : pending.top().first;
  int64_t now_us = 0, failures = 0;
  while (!pending.empty()) {
    Player& player = *pending.top().second;
    pending.pop();
    const Entry& entry = *player.next();
    now_us = std::clamp(totals.first_us ? entry.time_us - totals.first_us + 1 : now_us + 1, now_us,
                        kLongestHistoryUs);
    failures += entry.action == Word::kOom;
    player.play_next(now_us * 1000, failures <= kFirstFailuresKept || failures == totals.failures);
    if (player.next()) pending.emplace(totals.first_us ? player.next()->time_us : 0, &player);
  }
  totals.duration_ns = now_us * 1000;
}

std::vector<std::string> notes_on(const Snapshot& snapshot, const Totals& totals) {
  std::vector<std::string> notes{
      "a snapshot tells of no holders, kinds or phases, and of no memory outside PyTorch's allocator"};
  if (totals.entries == 0) {
    notes.emplace_back(
        "it has no history, so the peaks are only what was there when it was taken; call "
        "torch.cuda.memory._record_memory_history() before the work");
  } else {
    const double seconds = static_cast<double>(totals.duration_ns) / 1e9;
    notes.push_back(
        fmt::format("its history has {} {}{}; what came before it is not known, and may have peaked higher",
                    totals.entries, totals.entries == 1 ? "entry" : "entries",
                    totals.first_us ? fmt::format(" over {:.3f} s", seconds) : ""));
    if (!totals.first_us) notes.emplace_back("its entries have no times, so each is shown as a microsecond");
  }
  if (snapshot.is_our_export)
    notes.emplace_back("gpumemtrace exported it, and may have made up blocks; the trace itself tells more");
  return notes;
}

}  // namespace

trace::Rows replay(Snapshot snapshot) {
  Totals totals;
  std::map<int, State> starts;
  for (auto& [number, device] : snapshot.devices) {
    mark_calls(snapshot, device);
    starts[number] = rewind(snapshot, device);
    totals.entries += std::ssize(device.history);
    totals.failures += std::ranges::count(device.history, Word::kOom, &Entry::action);
  }

  trace::Rows rows;
  const auto ledger = std::make_unique<aggregate::Ledger>(false);
  ledger->add_stacks(snapshot.stacks.nodes());
  std::vector<Player> players;
  for (const auto& [number, device] : snapshot.devices) {
    players.emplace_back(*ledger, snapshot.settings, number, device).begin(starts[number]);
    rows.devices.push_back({number});
  }
  play_histories(players, totals);
  for (Player& player : players) totals.missing_frees += player.end(totals.duration_ns);

  rows.frames = snapshot.stacks.frames();
  rows.stacks = snapshot.stacks.nodes();
  ledger->take_changes(true, rows);
  // Without the agent, these would call every tensor "other", and list the calls as a phase.
  const auto clear = [](auto&... tables) { (tables.clear(), ...); };
  clear(rows.kinds, rows.iterations, rows.iteration_tensors, rows.phases, rows.phase_devices,
        rows.phase_spans);
  rows.process.started_ns = totals.first_us * 1000;
  rows.process.duration_ns = totals.duration_ns;
  rows.process.failures = totals.failures;
  rows.process.dropped_events = totals.missing_frees;
  rows.process.cupti = rows.process.nvml = "not in a snapshot";
  rows.facts.push_back(trace::lasting_fact("snapshot", snapshot.has_stacks_in_history ? "history" : "state"));
  if (!snapshot.settings.text.empty())
    rows.variables.push_back({"PYTORCH_CUDA_ALLOC_CONF", snapshot.settings.text});
  for (std::string& note : notes_on(snapshot, totals))
    rows.notices.push_back({std::ssize(rows.notices) + 1, std::move(note)});
  for (const char* note : ledger->take_notices())
    rows.notices.push_back({std::ssize(rows.notices) + 1, note});
  return rows;
}

}  // namespace gpumemtrace::analyzer::snapshots
