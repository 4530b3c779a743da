#include "analyzer/output/sections/fit.h"

#include "analyzer/output/sections/json_parts.h"
#include "analyzer/output/wording/job_words.h"
#include "analyzer/output/wording/lines.h"
#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {
namespace {

std::optional<int64_t> shortfall_of(const Fit& fit) {
  if (fit.answer == FitAnswer::kFails && !fit.failure && fit.engine_refusal && fit.engine_refusal->bytes)
    return fit.engine_refusal->bytes;
  return fit.answer == FitAnswer::kFails && fit.failure ? fit.failure->shortfall_bytes() : std::nullopt;
}

std::string fit_headline(const Fit& fit) {
  const std::string gpus = fit.run.gpus + " (simulated)";
  if (fit.spare_bytes && fit.sizes_its_cache && fit.kv_cache_tokens)
    return fmt::format("FITS on {}, with {} of KV cache", gpus, tokens_text(*fit.kv_cache_tokens));
  if (fit.spare_bytes) return fmt::format("FITS on {}, with {} to spare", gpus, size_text(*fit.spare_bytes));
  if (fit.answer == FitAnswer::kUnknown) return "UNKNOWN whether it fits on " + gpus;
  if (!fit.failure && fit.engine_refusal)
    return fmt::format("FAILS on {}: vLLM finds too little memory to start", gpus);
  if (!fit.failure) return fmt::format("FAILS on {}, for want of code for that card", gpus);
  const auto shortfall = shortfall_of(fit);
  if (!shortfall)
    return fmt::format("FAILS on {}, for want of {}", gpus, request_text(fit.failure->refused()));
  if (*shortfall == 0) return "FAILS on " + gpus;
  return fmt::format("FAILS on {}, by {} {}", gpus, fit.failure->is_estimated ? "about" : "at least",
                     size_text(*shortfall));
}

std::string fit_label(std::string_view label) { return fmt::format("  {:<11}", label); }

void print_fullest(Terminal& out, const Fit& fit, size_t gpu) {
  const std::vector<int64_t>& peaks = fit.run.peak_bytes;
  const auto unused = fit.run.played_rank ? 0 : std::ranges::count(peaks, 0);
  out.line("{}{} of {} on GPU {}{}{}",
           fit_label(!fit.spare_bytes      ? "reached"
                     : fit.sizes_its_cache ? "peak"
                                           : "needs"),
           size_text(fit.run.capacity_bytes - fit.spare_bytes.value_or(fit.run.capacity_bytes - peaks[gpu])),
           size_text(fit.run.capacity_bytes), gpu,
           peaks.size() > 1 && !fit.run.played_rank ? ", the fullest" : "",
           unused ? fmt::format("; {} went unused", count_text(unused, "GPU")) : "");
}

Line line_of(const Guess& guess) {
  Line line{.location = guess.location ? &*guess.location : nullptr};
  if (guess.inside) line.inside.push_back({&*guess.inside, 0});
  return line;
}

void print_guesses(Terminal& out, const std::vector<Guess>& guesses, Detail detail) {
  const size_t shown = detail == Detail::kWhole ? guesses.size() : std::min<size_t>(guesses.size(), 2);
  for (const Guess& guess : std::span(guesses).first(shown)) {
    const Line line = line_of(guess);
    out.line("{}a size may rest on a value at {}{}{}", fit_label("guessed"), frame_text(line.main_frame()),
             guess.location && guess.inside ? ", inside " + frame_text(*guess.inside) : "",
             &guess == &guesses[shown - 1] && shown < guesses.size()
                 ? fmt::format(", and at {} more", guesses.size() - shown)
                 : "");
  }
}

}  // namespace

void print_fit(Terminal& out, const Summary& summary, const Fit& fit, Detail detail) {
  using enum Terminal::Style;
  out.line(fit.answer == FitAnswer::kFits    ? kGood
           : fit.answer == FitAnswer::kFails ? kAlarm
                                             : kHeading,
           "{}", fit_headline(fit));
  for (const std::string& reason : fit.reasons) out.line("{}{}", fit_label("because"), reason);
  if (fit.failure && detail == Detail::kWhole) {
    out.line("{}on {}{}", fit_label("ran out"),
             owners_text(summary, {{fit.process->index, fit.failure->device}}),
             fit.failure->phase ? " " + moment_text(*fit.process->trace, *fit.failure) : "");
    print_line(out, fit_label("at"), fit.failure->request);
  } else if (fit.fullest_gpu && !fit.failure && !fit.engine_refusal) {
    print_fullest(out, fit, *fit.fullest_gpu);
  }
  print_guesses(out, fit.guesses, detail);
  for (const std::string& note : fit.notes) out.line("{}{}", fit_label("note"), note);
}

Json fit_json(const Summary& summary) {
  const std::optional<Fit> fit = fit_of(summary);
  if (!fit) return nullptr;
  const auto shortfall = shortfall_of(*fit);
  Json failure;
  if (fit->failure) {
    failure =
        joined(joined(owner_json(*fit->process, fit->failure->device), place_json(fit->failure->request)),
               phase_json(*fit->process->trace, fit->failure->phase, fit->failure->stage));
  }
  return {{"answer", name_of(fit->answer)},
          {"headline", fit_headline(*fit)},
          {"gpus", fit->run.gpus},
          {"capacity_bytes", fit->run.capacity_bytes},
          {"peak_bytes", fit->run.peak_bytes},
          {"spare_bytes", or_null(fit->spare_bytes)},
          {"shortfall_bytes", or_null(shortfall)},
          {"shortfall_is",
           !shortfall ? Json() : Json(fit->failure && fit->failure->is_estimated ? "estimated" : "at least")},
          {"failure", failure},
          {"unimplemented", fit->run.unimplemented},
          {"guesses", array_of(fit->guesses, [](const Guess& guess) { return place_json(line_of(guess)); })},
          {"host_bytes", or_null(fit->host_bytes)},
          {"played_rank", or_null(fit->run.played_rank)},
          {"kv_cache_tokens", or_null(fit->kv_cache_tokens)},
          {"reasons", fit->reasons},
          {"notes", fit->notes}};
}

}  // namespace gpumemtrace::analyzer
