#include "cupti/session.h"

#include <cupti_callbacks.h>
#include <cupti_version.h>
#include <fmt/format.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "cupti/memory_records.h"
#include "cupti/work_records.h"

namespace gpumemtrace::cupti {
namespace {

constexpr size_t kBufferBytes = 1 << 20;
constexpr uint32_t kOldestVersion = 18;  // CUDA 11.8 and 12.0, with the layouts that we read
constexpr std::chrono::seconds kFlushEvery{1}, kLongestWait{2};
using Clock = std::chrono::steady_clock;

// clang-format off
#define CUPTI_FUNCTIONS(X) \
  X(cuptiGetVersion) X(cuptiGetResultString) X(cuptiGetTimestamp) \
  X(cuptiActivityEnable) X(cuptiActivityDisable) X(cuptiActivityRegisterCallbacks) \
  X(cuptiActivityFlushAll) X(cuptiActivityGetNextRecord) X(cuptiActivityGetNumDroppedRecords) \
  X(cuptiSubscribe) X(cuptiUnsubscribe) X(cuptiEnableDomain) X(cuptiFinalize)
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
  std::atomic<Records*> records{nullptr};
  std::atomic<size_t> lost{0};
  // Held while starting, stopping or detaching, so that another client's call comes after it.
  std::timed_mutex transition;

  // For the rest. It is never held during a call to CUPTI.
  std::mutex mutex;
  std::condition_variable changed;
  bool decided = false, has_flusher = false, is_leaving = false, is_detaching = false;
  int finalizing_threads = 0;
  std::optional<Clock::time_point> flush_began;
  Options options;
  std::vector<CUpti_ActivityKind> enabled;
  trace::CuptiSession row;
  std::string state = "not started";
};

// Never destroyed: CUPTI may hand over a buffer while the process exits.
Session& session() {
  static auto* const instance = new Session;
  return *instance;
}

// CUPTI's calls to itself can come back through our hooks, and are no other client's.
thread_local bool inside_cupti;

class InsideCupti {
 public:
  InsideCupti() = default;
  InsideCupti(const InsideCupti&) = delete;
  ~InsideCupti() { inside_cupti = was_inside_; }

 private:
  const bool was_inside_ = std::exchange(inside_cupti, true);
};

// Gives up, with false, rather than hold the job behind a call to CUPTI that does not return.
template <class Work>
bool in_transition(Work work) {
  if (inside_cupti) return false;
  const std::unique_lock lock(session().transition, kLongestWait);
  if (!lock) return false;
  const InsideCupti inside;
  return work(session());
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

struct Beginning {
  trace::CuptiSession row;
  std::vector<CUpti_ActivityKind> enabled{};
};

// Returns the new state.
std::string begin(Session& self, const Library& library, const std::function<int64_t()>& elapsed_ns,
                  Beginning& out) {
  const auto enable = [&](CUpti_ActivityKind kind) {
    const CUptiResult status = self.cuptiActivityEnable(kind);
    if (!status) out.enabled.push_back(kind);
    return status;
  };
  out.row.library = library.path;
  out.row.is_jobs_own = library.is_jobs_own;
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
  self.records = new Records{origin_ns, {self.options.full, origin_ns}, {self.options.full, origin_ns}};
  if (!status) status = self.cuptiActivityRegisterCallbacks(give_buffer, read_buffer);
  if (!status) status = enable(CUPTI_ACTIVITY_KIND_MEMORY2);
  if (status) return fmt::format("refused to start: {}", text_of(self, status));
  out.row.version = version;
  for (const auto kind : {CUPTI_ACTIVITY_KIND_MEMORY_POOL, CUPTI_ACTIVITY_KIND_OVERHEAD}) enable(kind);
  if (!self.options.work) return "recording";
  // CUPTI_ACTIVITY_KIND_KERNEL would make the job's kernels run one at a time.
  for (const auto kind :
       {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2}) {
    if (const CUptiResult refusal = enable(kind)) out.row.work_refusal = text_of(self, refusal);
  }
  return "recording";
}

void disable_all(Session& self) {
  std::unique_lock lock(self.mutex);
  const std::vector<CUpti_ActivityKind> kinds = std::exchange(self.enabled, {});
  lock.unlock();
  for (const CUpti_ActivityKind kind : kinds) self.cuptiActivityDisable(kind);
}

// False if CUPTI does not answer. A flush that is overdue is not waited for again.
bool wait_for_last_flush(Session& self) {
  std::unique_lock lock(self.mutex);
  self.decided = self.is_leaving = true;
  self.changed.notify_all();
  return self.changed.wait_until(lock, self.flush_began.value_or(Clock::now()) + kLongestWait,
                                 [&] { return !self.has_flusher; });
}

// NVIDIA's safe way to detach while other threads use CUDA: each finalizes as a call to the driver returns.
void CUPTIAPI finalize_on_return(void*, CUpti_CallbackDomain domain, CUpti_CallbackId, const void* data) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API ||
      static_cast<const CUpti_CallbackData*>(data)->callbackSite != CUPTI_API_EXIT)
    return;
  Session& self = session();
  std::unique_lock lock(self.mutex);
  // Finalizing may call the driver itself.
  thread_local bool is_finalizing = false;
  if (!self.is_detaching || std::exchange(is_finalizing, true)) return;
  ++self.finalizing_threads;
  lock.unlock();
  const InsideCupti inside;
  const bool is_detached = self.cuptiFinalize() == CUPTI_SUCCESS;
  lock.lock();
  is_finalizing = false;
  if (is_detached) self.is_detaching = false;
  --self.finalizing_threads;
  self.changed.notify_all();
}

void detach(Session& self, void (*call_driver)()) {
  // If this fails, CUPTI has a client that we did not see, and is not ours to finalize.
  CUpti_SubscriberHandle subscriber = nullptr;
  if (self.cuptiSubscribe(&subscriber, finalize_on_return, nullptr)) return;
  std::unique_lock lock(self.mutex);
  self.is_detaching = true;
  lock.unlock();
  self.cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
  call_driver();
  lock.lock();
  self.changed.wait_for(lock, kLongestWait, [&] { return self.finalizing_threads == 0; });
  const bool is_detached = !std::exchange(self.is_detaching, false);
  lock.unlock();
  if (!is_detached) self.cuptiUnsubscribe(subscriber);
}

}  // namespace

void set_options(Options options) {
  Session& self = session();
  const std::lock_guard lock(self.mutex);
  self.options = options;
  self.row.wants_work = options.work;
}

bool start(const Library& library, const std::function<int64_t()>& elapsed_ns) {
  return in_transition([&](Session& self) {
    std::unique_lock lock(self.mutex);
    if (std::exchange(self.decided, true)) return false;
    Beginning beginning{self.row};
    lock.unlock();
    std::string state = begin(self, library, elapsed_ns, beginning);
    lock.lock();
    self.state = std::move(state);
    self.row = std::move(beginning.row);
    self.enabled = std::move(beginning.enabled);
    return self.has_flusher = !self.enabled.empty();
  });
}

void flush_until_left() {
  Session& self = session();
  const InsideCupti inside;
  std::unique_lock lock(self.mutex);
  for (bool is_last = false; !is_last;) {
    is_last = self.changed.wait_for(lock, kFlushEvery, [&] { return self.is_leaving; });
    self.flush_began = Clock::now();
    lock.unlock();
    if (is_last) disable_all(self);
    self.cuptiActivityFlushAll(is_last ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
    lock.lock();
    self.flush_began.reset();
  }
  self.has_flusher = false;
  self.changed.notify_all();
}

void stop(const std::string& reason, void (*call_driver)()) {
  in_transition([&](Session& self) {
    std::unique_lock lock(self.mutex);
    const bool is_collecting = self.has_flusher && !self.is_leaving;
    if (is_collecting || !self.decided) self.state = reason;
    self.decided = true;
    lock.unlock();
    if (!is_collecting) return false;
    if (uint64_t now = 0; self.cuptiGetTimestamp(&now) == CUPTI_SUCCESS) {
      const std::lock_guard guard(self.mutex);
      self.row.left_ns = static_cast<int64_t>(now) - self.records.load()->origin_ns;
    }
    // Here, because a thread that is late would disable what the next client has enabled.
    disable_all(self);
    if (wait_for_last_flush(self) && call_driver) detach(self, call_driver);
    return true;
  });
}

void finish() { wait_for_last_flush(session()); }

void take_changes(trace::Rows& out) {
  Session& self = session();
  {
    const std::lock_guard lock(self.mutex);
    self.row.lost_records = static_cast<int64_t>(self.lost);
    out.cupti_session = {self.row};
    const bool is_overdue = self.flush_began && Clock::now() - *self.flush_began >= kLongestWait;
    const std::string state = is_overdue ? "not answering" : self.state;
    out.process.cupti = self.lost ? fmt::format("{}; {} records lost", state, self.lost.load()) : state;
  }
  if (Records* records = self.records) {
    const std::lock_guard lock(records->mutex);
    records->memory.take_changes(out);
    records->work.take_changes(out);
  }
}

}  // namespace gpumemtrace::cupti
