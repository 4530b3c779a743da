// Puts findings into words. The rules make no sentence, and nothing reads one but a person.
#pragma once
#include <fmt/format.h>

#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {

struct Wording {
  std::string headline{};
  std::vector<std::string> evidence{}, ruled_out{};
  std::vector<std::pair<const char*, int64_t>> figures{};  // the evidence, for scripts
};

// The trace may be a lean one, without sites, stacks or frames.
Wording wording_of(const trace::Trace& trace, const Finding& finding);

// "step", "call of handle", "iteration of `for model in folds:` (explain.py:52)"
std::string iteration_text(const NamedLoop& loop);

std::string_view name_of(RemedyId id);
std::string remedy_text(const Remedy& remedy);
// "saves about 2.10 GiB, which is enough". It may be empty, as may the flag.
std::string effect_text(const Remedy& remedy);
std::string flag_text(const Remedy& remedy);

// One for each cause, in the file that has the name of its rule's.
template <class OneCause>
using WordingOf = Wording(const trace::Trace&, const Finding&, const OneCause&);
WordingOf<causes::Leak> word;
WordingOf<causes::Retained> word;
WordingOf<causes::Spike> word;
WordingOf<causes::Need> word;
WordingOf<causes::Refusal> word;
WordingOf<causes::CrowdedOut> word;
WordingOf<causes::FreePieces> word;
WordingOf<causes::OverReserved> word;
WordingOf<causes::Move> word;
WordingOf<causes::SharedGpu> word;
WordingOf<causes::Imbalance> word;
WordingOf<causes::Stray> word;
WordingOf<causes::CheckpointingNeverRan> word;
WordingOf<causes::OneSegment> word;
WordingOf<causes::NothingRecomputed> word;
WordingOf<causes::OneShard> word;
WordingOf<causes::HostExhausted> word;
WordingOf<causes::VllmRefusal> word;
WordingOf<causes::VllmFailure> word;

}  // namespace gpumemtrace::analyzer
