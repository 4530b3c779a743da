#include <fmt/ranges.h>

#include "analyzer/fit/need.h"
#include "analyzer/fit/output.h"
#include "analyzer/output/sections/fit.h"
#include "analyzer/output/sections/peak.h"
#include "analyzer/output/text/findings.h"
#include "analyzer/output/wording/labels.h"
#include "analyzer/output/wording/lines.h"
#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {
namespace {

using Style = Terminal::Style;

std::string for_shell(const std::string& word) {
  const auto is_plain = [](unsigned char one) { return isalnum(one) || strchr("_-+=.,:/@%", one); };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string text = "'";
  for (const char letter : word) letter == '\'' ? text += "'\\''" : text += letter;
  return text + "'";
}

// The traces are gone, and this makes one anew.
void print_run_command(Terminal& out, const Question& question, const Trial& trial) {
  const auto& [command, variation, gpus, simulation] = question;
  const std::string kind = gpus.card                         ? gpus.card->name()
                           : gpus.capacity_bytes % (1 << 20) ? fmt::format("{}B", gpus.capacity_bytes)
                           : gpus.capacity_bytes % (1 << 30)
                               ? fmt::format("{}MiB", gpus.capacity_bytes >> 20)
                               : fmt::format("{}GiB", gpus.capacity_bytes >> 30);
  Words words = command_with(command, trial.settings);
  std::ranges::transform(words, words.begin(), for_shell);
  out.line(Style::kFaint, "For the rest: gpumemtrace run --simulate {}x{} --no-weights --steps {}{} -- {}",
           gpus.count, kind, simulation.steps.value_or(0),
           simulation.as_rank ? fmt::format(" --as-rank {}", *simulation.as_rank) : "",
           fmt::join(words, " "));
}

void print_wrapped(Terminal& out, std::string_view label, const std::string& start,
                   const std::vector<const Card*>& list) {
  constexpr size_t kWidth = 90;
  Rows rows(label);
  std::string text = start;
  for (const Card* card : list) {
    if (text.size() > kWidth) out.line("{}{}", rows.lead(), std::exchange(text, ""));
    text += (text.empty() ? "" : " ") + card->name() + (card == list.back() ? "" : ",");
  }
  out.line("{}{}", rows.lead(), text);
}

void print_need(Terminal& out, const Question& question, const Trial& on_card, const Trial& without_limit) {
  const std::optional<Need> need = need_of(question.gpus, on_card, without_limit);
  if (const FailureSummary* failure = without_limit.fit.failure;
      !need && failure && !failure->is_bound_by_card()) {
    out.line(Style::kHeading,
             "UNKNOWN what it needs: the job sets its own memory fraction; remove that and ask again");
  } else if (!need) {
    out.line(Style::kHeading, "UNKNOWN what it needs: with no limit, {}", outcome_text(without_limit));
  } else if (need->depends_on_card && takes_what_there_is(without_limit)) {
    out.line(Style::kHeading, "It has no need of its own: it takes a share of whatever card it is given");
  } else {
    const int count = question.gpus.count;
    out.line(Style::kHeading, "NEEDS {}{}, of which {} is tensors", size_text(need->total_bytes),
             count > 1 ? " on the fullest GPU" : "", size_text(need->tensor_bytes));
    const std::string each = count > 1 ? fmt::format("{} x any of", count) : "";
    if (!need->cards.empty()) print_wrapped(out, "fits on", each, need->cards);
    if (!need->close.empty()) print_wrapped(out, "perhaps on", each, need->close);
    if (need->cards.empty() && need->close.empty())
      out.line("{}none of the listed cards", Rows("fits on").lead());
  }
  out.blank();
}

void print_notes(Terminal& out, const Words& notes) {
  for (const std::string& note : notes) out.line("{}{}", Rows("note").lead(), note);
}

// The first finding, and then the failure or the peak, with their remedies.
void print_causes(Terminal& out, const Trial& trial) {
  const Summary& summary = trial.summary;
  if (!summary.findings.empty()) {
    const Finding& first = summary.findings.front();
    print_finding(out, is_alarm(first) ? Style::kAlarm : Style::kHeading, title_of(first.verdict), summary,
                  first, Detail::kBrief);
    out.blank();
  }
  if (trial.fit.failure) {
    print_failure(out, summary, *trial.fit.process, Detail::kBrief);
    out.blank();
  } else if (trial.usage) {
    print_highest_peak(out, summary, Detail::kBrief);
  }
}

std::string range_headline(const Question& question, const Result& result) {
  if (!result.best) {
    const std::string lowest = settings_text(result.next->settings);
    return result.is_settled ? "NOTHING in the range fits, not even " + lowest
                             : "UNKNOWN whether anything in the range fits, even " + lowest;
  }
  const std::string best = settings_text(result.best->settings);
  if (result.is_settled) return "LARGEST that fits: " + best + (result.next ? "" : ", the end of the range");
  return fmt::format("UNKNOWN how large {} can be; the largest that was seen to fit is {}",
                     question.variation.range_name, best);
}

void print_single(Terminal& out, const Question& question, const Scan& found) {
  const Result& result = found.results[0];
  const Trial& shown = *result.shown();
  if (question.variation.range) out.line(Style::kHeading, "{}", range_headline(question, result));
  if (result.best && result.next) {
    const Fit& next = result.next->fit;
    out.line(
        "{}{}: {}", Rows("next").lead(), settings_text({result.next->settings.back()}),
        next.answer == FitAnswer::kFails && next.failure ? "runs out of memory" : outcome_text(*result.next));
    if (next.failure) print_line(out, Rows("at").lead(), Line{next.failure->request.main_frame()});
  }
  if (question.variation.range) out.blank();
  print_fit(out, shown.summary, shown.fit, Detail::kBrief);
  print_notes(out, notes_on(question, found, result));
  out.blank();
  if (found.without_limit) print_need(out, question, shown, *found.without_limit);
  print_causes(out, shown);
}

Words row_of(const Question& question, const Result& result) {
  Words row;
  for (const Setting& setting : result.listed)
    row.push_back(setting.value.empty() ? "(none)" : setting.value);
  const Trial* shown = result.shown();
  if (question.variation.range) {
    row.push_back(!result.best ? "-" : (result.is_settled ? "" : "at least ") + shown->settings.back().value);
  }
  row.push_back(shown && shown->peak_bytes && result.best ? size_text(*shown->peak_bytes) : "-");
  const bool is_of_lowest = question.variation.range && shown && !result.best;
  row.push_back(!shown ? "not run"
                       : (is_of_lowest ? settings_text({shown->settings.back()}) + ": " : "") +
                             outcome_text(*shown));
  return row;
}

void print_columns(Terminal& out, const std::vector<Words>& rows) {
  std::vector<size_t> widths(rows[0].size());
  for (const Words& row : rows) {
    for (size_t at = 0; at < row.size(); ++at) widths[at] = std::max(widths[at], printable(row[at]).size());
  }
  for (const Words& row : rows) {
    std::string text;
    for (size_t at = 0; at < row.size(); ++at)
      text += fmt::format("  {:<{}}", printable(row[at]), at + 1 < row.size() ? widths[at] : 0);
    out.line(&row == rows.data() ? Style::kFaint : Style::kPlain, "{}", text);
  }
}

Words guess_texts(const Fit& fit) {
  Words texts;
  for (const auto& [location, inside] : fit.guesses) {
    const std::optional<trace::Frame>& frame = location ? location : inside;
    const std::string text = "a size may rest on a value at " + frame_text(frame ? &*frame : nullptr);
    if (!std::ranges::count(texts, text)) texts.push_back(text);
  }
  return texts;
}

// Each once, and with its rows unless it is true of all.
void print_remarks(Terminal& out, const Question& question, const Scan& found) {
  struct Remark {
    std::string label, text;
    Words rows{};
  };
  std::vector<Remark> remarks;
  size_t rows = 0;
  for (const Result& result : found.results) {
    if (!result.shown()) continue;
    ++rows;
    const auto add = [&](const char* label, const Words& texts) {
      for (const std::string& text : texts) {
        const auto known = std::ranges::find(remarks, text, &Remark::text);
        Remark& remark = known == remarks.end() ? remarks.emplace_back(label, text) : *known;
        remark.rows.push_back(settings_text(result.listed));
      }
    };
    add("because", result.reasons());
    add("guessed", guess_texts(result.shown()->fit));
    add("note", result.shown()->fit.notes);
    add("note", notes_on(question, found, result));
  }
  for (const auto& [label, text, where] : remarks) {
    out.line("{}{}{}", Rows(label).lead(), text,
             where.size() == rows ? "" : fmt::format(" ({})", fmt::join(where, "; ")));
  }
  if (!remarks.empty()) out.blank();
}

// The first with the largest value or, failing that, the one that lacks least.
const Trial* most_promising(const Question& question, const Scan& found) {
  const auto promise = [&](const Result& result) -> std::pair<int, int64_t> {
    if (result.best)
      return {2, question.variation.range ? std::stoll(result.best->settings.back().value) : 0};
    if (result.answer() != FitAnswer::kFails) return {result.next ? 0 : -1, 0};
    return {1, -result.next->shortfall_bytes()};
  };
  return std::ranges::max_element(found.results, {}, promise)->shown();
}

void print_table(Terminal& out, const Question& question, const Scan& found) {
  const auto fitting = std::ranges::count_if(found.results, &Result::best);
  const bool is_unknown = found.answer() == FitAnswer::kUnknown;
  out.line(is_unknown ? Style::kHeading
           : fitting  ? Style::kGood
                      : Style::kAlarm,
           "{} of {} {} on {} (simulated){}", fitting, found.results.size(), fitting == 1 ? "FITS" : "FIT",
           question.gpus.text(), is_unknown ? ", and not all is known" : "");
  std::vector<Words> rows(1);
  for (const Setting& setting : found.results[0].listed) rows[0].push_back(setting.name);
  if (question.variation.range) rows[0].push_back("largest " + question.variation.range_name);
  rows[0].insert(rows[0].end(), {"tensors", "answer"});
  for (const Result& result : found.results) rows.push_back(row_of(question, result));
  print_columns(out, rows);
  out.blank();
  print_remarks(out, question, found);
  if (const Trial& nearest = *most_promising(question, found);
      !fitting && (nearest.fit.failure || nearest.fit.engine_refusal)) {
    out.line("The nearest was {}.", settings_text(nearest.settings));
    print_causes(out, nearest);
  }
}

// The lowest value with the same peak as the end of the range.
const Trial* start_of_plateau(const Scan& found, const Trial& last) {
  const auto is_alike = [&](const Trial& trial) {
    return trial.usage && trial.usage->tensor_bytes == last.usage->tensor_bytes &&
           trial.settings.back().value != last.settings.back().value &&
           std::ranges::equal(std::span(trial.settings).first(last.settings.size() - 1),
                              std::span(last.settings).first(last.settings.size() - 1), {}, &Setting::value,
                              &Setting::value);
  };
  const auto first = std::ranges::find_if(found.trials, is_alike);
  return first == found.trials.end() ? nullptr : &*first;
}

}  // namespace

std::string settings_text(const Settings& settings) {
  Words words;
  for (const auto& [name, value] : settings) words.push_back(name + '=' + for_shell(value));
  return fmt::format("{}", fmt::join(words, " "));
}

std::string outcome_text(const Trial& trial) {
  if (trial.was_interrupted) return "interrupted";
  if (trial.has_error()) return "the job " + trial.fit.run.bad_ending;
  if (trial.usage && trial.fit.sizes_its_cache && trial.fit.kv_cache_tokens)
    return fmt::format("fits, with {} of KV cache", tokens_text(*trial.fit.kv_cache_tokens));
  if (trial.usage && trial.has_limit)
    return fmt::format("fits, with {} to spare", size_text(trial.usage->spare_bytes));
  if (trial.usage) return fmt::format("{} of tensors", size_text(trial.usage->tensor_bytes));
  const Fit& fit = trial.fit;
  if (!fit.reasons.empty()) return fmt::format("{}, because {}", name_of(fit.answer), fit.reasons.front());
  if (!fit.failure && fit.engine_refusal) return "fails, since vLLM finds too little memory to start";
  if (!trial.shortfall_bytes()) return "fails";
  return fmt::format("fails by {} {}", fit.failure->is_estimated ? "about" : "at least",
                     size_text(trial.shortfall_bytes()));
}

Words notes_on(const Question& question, const Scan& found, const Result& result) {
  Words notes;
  const Trial* shown = result.shown();
  if (found.without_limit) {
    const auto need = need_of(question.gpus, *shown, *found.without_limit);
    if (need && need->depends_on_card)
      notes.emplace_back("it sizes itself by the card, so ask about each card that you might use");
  }
  if (question.variation.range && result.best && result.is_settled && !result.next &&
      !shown->fit.sizes_its_cache) {
    if (const Trial* same = start_of_plateau(found, *shown)) {
      notes.push_back(fmt::format(
          "the peak was the same at {}, so the job may ignore the value, or have too little data for it",
          settings_text({same->settings.back()})));
    }
  }
  return notes;
}

void print_error(Terminal& out, const Trial& trial) {
  out.blank();
  for (const std::string& line : trial.last_output) out.line("  {}", line);
  if (trial.last_output.empty()) out.line("  The job printed nothing.");
}

void print_scan(Terminal& out, const Question& question, const Scan& found) {
  out.blank();
  if (found.trials.empty()) return out.line(Style::kHeading, "UNKNOWN: no run had ended");
  found.results[0].listed.empty() ? print_single(out, question, found) : print_table(out, question, found);
  print_run_command(out, question, found.error ? *found.error : *most_promising(question, found));
}

}  // namespace gpumemtrace::analyzer
