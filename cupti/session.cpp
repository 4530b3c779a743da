#include "cupti/session.h"

#include <cupti_version.h>
#include <fmt/format.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <utility>

#include "cupti/memory_records.h"

namespace gpumemtrace::cupti {
namespace {

constexpr size_t kBufferBytes = 1 << 20;
constexpr uint32_t kOldestVersion = 18;  // CUDA 11.8 and 12.0, with the layout that MemoryRecords reads
constexpr std::chrono::seconds kLongestWait{2};

// clang-format off
#define CUPTI_FUNCTIONS(X) \
  X(cuptiGetVersion) X(cuptiGetResultString) X(cuptiGetTimestamp) \
  X(cuptiActivityEnable) X(cuptiActivityDisable) X(cuptiActivityRegisterCallbacks) \
  X(cuptiActivityFlushAll) X(cuptiActivityGetNextRecord) X(cuptiActivityGetNumDroppedRecords)
// clang-format on

struct Session {
#define DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses): a declaration
  CUPTI_FUNCTIONS(DECLARE)
#undef DECLARE
  std::timed_mutex mutex;
  bool decided = false, collecting = false;
  std::string state = "not started";
  std::atomic<MemoryRecords*> records{nullptr};
  std::atomic<size_t> lost{0};
};

// Never destroyed: CUPTI may hand over a buffer while the process exits.
Session& session() {
  static auto* const instance = new Session;
  return *instance;
}

// CUPTI's calls to itself can come back through our hooks, and are no other client's.
thread_local bool inside_cupti;

// Gives up rather than hold the job behind a call to CUPTI that does not return.
template <class Work>
void exclusively(Work work) {
  if (inside_cupti) return;
  const std::unique_lock lock(session().mutex, kLongestWait);
  if (!lock) return;
  struct Inside {
    Inside() { inside_cupti = true; }
    ~Inside() { inside_cupti = false; }
  } inside;
  work(session());
}

void CUPTIAPI give_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(malloc(kBufferBytes));
  *size = *buffer ? kBufferBytes : 0;
  *most_records = 0;
}

// NOLINTBEGIN(clang-analyzer-core.CallAndMessage): CUPTI has this function only once all are bound
void CUPTIAPI read_buffer(CUcontext context, uint32_t stream, uint8_t* buffer, size_t, size_t filled) {
  Session& self = session();
  CUpti_Activity* record = nullptr;
  while (filled && self.cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS) {
    try {
      self.records.load()->add(*record);
    } catch (const std::bad_alloc&) {
      ++self.lost;
    }
  }
  size_t dropped = 0;
  self.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
  self.lost += dropped;
  free(buffer);
}
// NOLINTEND(clang-analyzer-core.CallAndMessage)

// Returns the new state.
std::string begin(Session& self, const FindFunction& find, bool full, int64_t elapsed_ns) {
#define BIND(name)                                                \
  self.name = reinterpret_cast<decltype(self.name)>(find(#name)); \
  if (!self.name) return "the job's libcupti lacks " #name;
  CUPTI_FUNCTIONS(BIND)
#undef BIND
  uint32_t version = 0;
  uint64_t now = 0;
  CUptiResult status = self.cuptiGetVersion(&version);
  if (!status && version < kOldestVersion) return "the job's libcupti is older than CUDA 11.8";
  if (!status) status = self.cuptiGetTimestamp(&now);
  self.records = new MemoryRecords(full, static_cast<int64_t>(now) - elapsed_ns);
  if (!status) status = self.cuptiActivityRegisterCallbacks(give_buffer, read_buffer);
  if (!status) status = self.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY2);
  self.collecting = status == CUPTI_SUCCESS;
  if (self.collecting) return "recording";
  const char* text = "an unknown error";
  self.cuptiGetResultString(status, &text);
  return fmt::format("refused to start: {}", text);
}

void leave(Session& self) {
  self.decided = true;
  if (!std::exchange(self.collecting, false)) return;
  self.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_MEMORY2);
  self.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

}  // namespace

void start(const FindFunction& find, bool full, int64_t elapsed_ns) {
  exclusively([&](Session& self) {
    if (!std::exchange(self.decided, true)) self.state = begin(self, find, full, elapsed_ns);
  });
}

void stop(const std::string& reason) {
  exclusively([&](Session& self) {
    if (self.collecting || !self.decided) self.state = reason;
    leave(self);
  });
}

void finish() { exclusively(leave); }

void take_changes(bool flush, trace::Rows& out) {
  out.process.cupti = "not answering";
  exclusively([&](Session& self) {
    if (flush && self.collecting) self.cuptiActivityFlushAll(0);
    out.process.cupti =
        self.lost ? fmt::format("{}; {} records lost", self.state, self.lost.load()) : self.state;
  });
  if (MemoryRecords* records = session().records) records->take_changes(out);
}

}  // namespace gpumemtrace::cupti
