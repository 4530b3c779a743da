// For events that any thread of the job may send at any time, even while another forks.
#pragma once
#include "trace/event.h"

namespace gpumemtrace::hooks {

void note_despite_forks(const trace::Event& event) noexcept;

}  // namespace gpumemtrace::hooks
