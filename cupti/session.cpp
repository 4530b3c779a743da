#include "cupti/session.h"

#include <cupti_version.h>
#include <fmt/format.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "cupti/memory_records.h"
#include "cupti/work_records.h"

namespace gpumemtrace::cupti {
namespace {

constexpr size_t kBufferBytes = 1 << 20;
constexpr uint32_t kOldestVersion = 18;  // CUDA 11.8 and 12.0, with the layouts that we read
constexpr std::chrono::seconds kLongestWait{2};

// clang-format off
#define CUPTI_FUNCTIONS(X) \
  X(cuptiGetVersion) X(cuptiGetResultString) X(cuptiGetTimestamp) \
  X(cuptiActivityEnable) X(cuptiActivityDisable) X(cuptiActivityRegisterCallbacks) \
  X(cuptiActivityFlushAll) X(cuptiActivityGetNextRecord) X(cuptiActivityGetNumDroppedRecords)
// clang-format on

struct Records {
  const int64_t origin_ns;
  MemoryRecords memory;
  WorkRecords work;
  std::mutex mutex{};
};

struct Session {
#define DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses): a declaration
  CUPTI_FUNCTIONS(DECLARE)
#undef DECLARE
  std::timed_mutex mutex;
  bool decided = false;
  Wishes wishes;
  std::vector<CUpti_ActivityKind> enabled;
  trace::CuptiSession row;
  std::string state = "not started";
  std::atomic<Records*> records{nullptr};
  std::atomic<size_t> lost{0};

  bool is_collecting() const { return cuptiActivityFlushAll && !enabled.empty(); }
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
  Records& records = *self.records;
  CUpti_Activity* record = nullptr;
  while (filled && self.cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS) {
    try {
      const std::lock_guard lock(records.mutex);
      records.memory.add(*record);
      if (!records.work.add(*record)) ++self.lost;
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

const char* text_of(Session& self, CUptiResult status) {
  const char* text = "an unknown error";
  self.cuptiGetResultString(status, &text);
  return text;
}

CUptiResult enable(Session& self, CUpti_ActivityKind kind) {
  const CUptiResult status = self.cuptiActivityEnable(kind);
  if (!status) self.enabled.push_back(kind);
  return status;
}

// Returns the new state.
std::string begin(Session& self, const Library& library, const std::function<int64_t()>& elapsed_ns) {
  self.row.library = library.path;
  self.row.is_jobs_own = library.is_jobs_own;
#define BIND(name)                                                        \
  self.name = reinterpret_cast<decltype(self.name)>(library.find(#name)); \
  if (!self.name) return "libcupti lacks " #name;
  CUPTI_FUNCTIONS(BIND)
#undef BIND
  uint32_t version = 0;
  uint64_t now = 0;
  CUptiResult status = self.cuptiGetVersion(&version);
  if (!status && version < kOldestVersion) return "libcupti is older than CUDA 11.8";
  if (!status) status = self.cuptiGetTimestamp(&now);
  const int64_t origin_ns = static_cast<int64_t>(now) - elapsed_ns();
  self.records = new Records{origin_ns, {self.wishes.full, origin_ns}, {self.wishes.full, origin_ns}};
  if (!status) status = self.cuptiActivityRegisterCallbacks(give_buffer, read_buffer);
  if (!status) status = enable(self, CUPTI_ACTIVITY_KIND_MEMORY2);
  if (status) return fmt::format("refused to start: {}", text_of(self, status));
  self.row.version = version;
  for (const auto kind : {CUPTI_ACTIVITY_KIND_MEMORY_POOL, CUPTI_ACTIVITY_KIND_OVERHEAD}) enable(self, kind);
  if (!self.wishes.work) return "recording";
  // CUPTI_ACTIVITY_KIND_KERNEL would make the job's kernels run one at a time.
  for (const auto kind :
       {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2}) {
    if (const CUptiResult refusal = enable(self, kind)) self.row.work_refusal = text_of(self, refusal);
  }
  return "recording";
}

void leave(Session& self) {
  self.decided = true;
  if (!self.is_collecting()) return;
  for (const CUpti_ActivityKind kind : std::exchange(self.enabled, {})) self.cuptiActivityDisable(kind);
  self.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

}  // namespace

void wish_for(Wishes wishes) {
  exclusively([&](Session& self) {
    self.wishes = wishes;
    self.row.wants_work = wishes.work;
  });
}

void start(const Library& library, const std::function<int64_t()>& elapsed_ns) {
  exclusively([&](Session& self) {
    if (!std::exchange(self.decided, true)) self.state = begin(self, library, elapsed_ns);
  });
}

void stop(const std::string& reason) {
  exclusively([&](Session& self) {
    const bool is_collecting = self.is_collecting();
    if (is_collecting || !self.decided) self.state = reason;
    if (uint64_t now = 0; is_collecting && self.cuptiGetTimestamp(&now) == CUPTI_SUCCESS)
      self.row.left_ns = static_cast<int64_t>(now) - self.records.load()->origin_ns;
    leave(self);
  });
}

void finish() { exclusively(leave); }

void take_changes(bool flush, trace::Rows& out) {
  out.process.cupti = "not answering";
  exclusively([&](Session& self) {
    if (flush && self.is_collecting()) self.cuptiActivityFlushAll(0);
    self.row.lost_records = static_cast<int64_t>(self.lost);
    out.cupti_session = {self.row};
    out.process.cupti =
        self.lost ? fmt::format("{}; {} records lost", self.state, self.lost.load()) : self.state;
  });
  if (Records* records = session().records) {
    const std::lock_guard lock(records->mutex);
    records->memory.take_changes(out);
    records->work.take_changes(out);
  }
}

}  // namespace gpumemtrace::cupti
