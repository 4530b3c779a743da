// The remedies that only one framework or library has.
#pragma once
#include "analyzer/model/facts.h"
#include "analyzer/model/shares.h"
#include "analyzer/verdicts/remedy.h"

namespace gpumemtrace::analyzer {

enum class Trouble : uint8_t { kLeak, kLibraryLeak, kRetained, kMove, kStartUpPool };

// Where the memory came from, and what keeps it. Any may be empty.
struct Clues {
  std::vector<Share> shares{};
  std::string_view holder_path{}, library{};
};

std::optional<RemedyId> framework_remedy(const trace::Trace& trace, Trouble trouble, const Clues& clues);

Frameworks frameworks_of(const trace::Trace& trace, const Facts& facts, bool builds_graph);

bool has_phase(const trace::Trace& trace, const std::vector<Share>& shares, std::string_view name);

}  // namespace gpumemtrace::analyzer
