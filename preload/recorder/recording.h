// One process's recording: it gives events their stacks and passes them on.
#pragma once
#include <array>

#include "preload/recorder/pipeline.h"
#include "preload/recorder/recurrences.h"
#include "preload/stacks/capture.h"

namespace gpumemtrace::recorder {

class Recording {
 public:
  explicit Recording(Settings settings);

  void record(trace::Event event, const void* caller);
  void notice_device(int device);

  const Settings& settings() const { return settings_; }
  stacks::Capture& capture() { return capture_; }
  Pipeline& pipeline() { return pipeline_; }

 private:
  void add_stacks(trace::Event& event, const void* caller);

  const Settings settings_;
  stacks::Capture capture_;
  Pipeline pipeline_;
  Recurrences recurrences_;
  std::array<std::atomic<bool>, INT8_MAX + 1> known_devices_{};
};

}  // namespace gpumemtrace::recorder
