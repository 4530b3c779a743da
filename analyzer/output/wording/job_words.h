// What text, JSON and the page say of a job's processes taken together.
#pragma once
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

// "rank 3", "ranks 0-2, 5". A long list is cut short.
std::string ranks_text(std::vector<int64_t> ranks);

// The same for places in the summary's processes, with attempts and pids where ranks do not tell them apart.
std::string processes_text(const Summary& summary, const std::vector<size_t>& processes);

// "GPU 0 of rank 1", "GPU 0 of ranks 1-3", "a GPU each of ranks 1-63"
std::string owners_text(const Summary& summary, const std::vector<Owner>& owners);

// A sentence for each unreadable file, up to a few, and one for the missing ranks.
std::vector<std::string> gap_sentences(const Ranks& ranks);

// A sentence for each way in which the job, or its recording, fell short of the end.
std::vector<std::string> cut_short_sentences(const Summary& summary);

// The two kinds together: why the job is not whole.
std::vector<std::string> gap_sentences(const Summary& summary);

// In local time: "2027-01-31 09:30:00".
std::string start_text(const Run& run);

// That the newest of several runs is shown. Empty if there is one.
std::string runs_text(const std::vector<Run>& runs);

// Who failed first, and what became of the rest.
std::string failed_attempt_text(const Summary& summary, const FailedAttempt& failed);

}  // namespace gpumemtrace::analyzer
