// One process's recording: it gives events their stacks and passes them on.
#pragma once
#include <array>
#include <csignal>

#include "preload/monitor/monitor.h"
#include "preload/recorder/pipeline.h"
#include "preload/recorder/recurrences.h"
#include "preload/stacks/capture.h"
#include "preload/system/hot_path.h"

namespace gpumemtrace::recorder {

class Recording {
 public:
  explicit Recording(Settings settings);

  // The object must never be destroyed after this.
  void start_threads();

  void record(trace::Event& event, const void* caller);
  void notice_device(int device);

  const Settings& settings() const { return settings_; }
  stacks::Capture& capture() { return capture_; }
  monitor::Monitor& monitor() { return monitor_; }
  Pipeline& pipeline() { return pipeline_; }

 private:
  void watch_until_the_end(const sigset_t& jobs_mask);
  RARE void record_with_native_stack(trace::Event& event, const void* caller);
  RARE void add_device(int device);
  void add_python_place(trace::Event& event);
  bool wants_native_stacks_of_tensors() const { return settings_.native || !capture_.python().version(); }
  void post(const trace::Event& event);
  void post_pooled(trace::Event event);
  void preserve_failure(const trace::Event& event);

  const Settings settings_;
  stacks::Capture capture_;
  Pipeline pipeline_;
  monitor::Monitor monitor_;
  monitor::Allowance refusals_allowance_{2};
  Recurrences recurrences_;
  std::array<std::atomic<bool>, INT8_MAX + 1> known_devices_{};
};

}  // namespace gpumemtrace::recorder
