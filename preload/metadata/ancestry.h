// What launched this process, so that the traces in one folder can be told apart by run.
#pragma once
#include "preload/metadata/settings.h"

namespace gpumemtrace::recorder {

// They are the same for the processes of one `gpumemtrace run` and, under the bare preload, for the workers
// of one launcher.
std::vector<trace::Fact> launch_facts(const Settings& settings, const trace::Process& process);

// The same for all of a host's processes that one preloaded launcher has started.
std::string launcher_name(const Settings& settings);

}  // namespace gpumemtrace::recorder
