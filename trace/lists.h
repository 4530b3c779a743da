// Reads the tables that grow with a job, a page at a time. No lock is held between pages, so a slow consumer
// never keeps a running job from committing.
#pragma once
#include <functional>

#include "trace/reader.h"
#include "trace/untrusted.h"

namespace gpumemtrace::trace {

// Throws Error, with the path and the cause.
class Lists {
 public:
  explicit Lists(const Trace& trace);

  // Recorded with --full.
  bool is_full() const { return first_event_ > 0; }
  // And none is missing, for --max-size or a slow disk.
  bool has_every_event() const { return is_full() && !trace_.process.unlisted_events; }

  // Those of a full trace, in their order, with times that never fall. `visit` returns false to stop.
  void each_event(const std::function<bool(const ListedEvent&)>& visit);

  // In the order that CUPTI gave them.
  void each_work(const std::function<void(const CuptiWork&)>& visit);

 private:
  void open(std::unique_ptr<UntrustedFile> file);
  template <class Row>
  std::vector<Row> page_after(int64_t id);
  [[noreturn]] void reject(const char* table, std::string_view fault) const;

  const Trace& trace_;
  std::unique_ptr<UntrustedFile> file_;
  int64_t first_event_ = 0;
};

}  // namespace gpumemtrace::trace
