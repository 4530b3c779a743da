// All of the recorder's I/O: the trace, and the few lines for the job's stderr. One thread uses it.
#pragma once
#include "preload/recorder/package_versions.h"
#include "preload/recorder/settings.h"
#include "trace/writer.h"

namespace gpumemtrace::recorder {

// One line on stderr.
void say(std::string_view message, std::string_view more = {}) noexcept;

class Output {
 public:
  explicit Output(Settings settings) : settings_(std::move(settings)) {}

  // These throw with the path and the cause. The first call creates the trace.
  void stage(trace::Rows& changes);
  // Whether some room is left within the limit, once old events have gone.
  bool has_room() const { return staged_bytes_ <= comfortable_bytes(); }
  void commit();
  void close(const trace::Process& process);

  void forget_in_child() noexcept;

 private:
  int64_t comfortable_bytes() const { return settings_.max_size / 8 * 7; }
  template <class Work>
  void with_writer(Work work);
  trace::Writer& create();
  [[noreturn]] void give_up(trace::Writer& writer);

  Settings settings_;
  std::filesystem::path path_;
  std::optional<trace::Writer> writer_;
  int64_t staged_bytes_ = 0;
  trace::Process staged_process_, committed_process_;
  PackageVersions versions_;
  bool is_in_manifest_ = false;  // then `gpumemtrace run` speaks for us
};

}  // namespace gpumemtrace::recorder
