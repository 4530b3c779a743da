// Names addresses from a module's files on this machine, if they are the ones that the job ran.
#pragma once
#include "analyzer/symbols/names.h"

namespace gpumemtrace::analyzer::symbols {

enum class ModuleState { kSame, kChanged, kGone };

// `identity` is the build id or the file stamp that was recorded. It never uses the network.
ModuleState look_up(const std::string& path, const std::string& identity, NamesByAddress& addresses);

}  // namespace gpumemtrace::analyzer::symbols
