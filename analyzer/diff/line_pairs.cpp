#include "analyzer/diff/line_pairs.h"

#include <fmt/format.h>

#include <array>
#include <iterator>

namespace gpumemtrace::analyzer {
namespace {

// The share of their words that two texts must have in common.
constexpr double kLeastLikeness = 0.6;
// Bounds the work on generated code, whose lines are all alike.
constexpr size_t kMostComparisons = 100000;

// One line in all the processes of a run.
struct CodeLine {
  const trace::Frame* frame;
  std::string file_name;
  size_t number;
  bool is_paired = false;

  std::string_view package() const { return trace::package_of(installed_path(frame->file).value_or("")); }
  std::string function() const { return frame->function.value_or(""); }
  std::string text() const { return frame->source.value_or(fmt::format("\n{}", frame->line.value_or(0))); }
};

using CodeLines = std::vector<CodeLine*>;

void pair_up(CodeLine& before, CodeLine& after) {
  if (before.is_paired || after.is_paired) return;
  before.number = after.number;
  before.is_paired = after.is_paired = true;
}

// Sorted. Spacing, quotes, brackets and a comment do not count.
std::vector<std::string> words_in(std::string_view text) {
  std::vector<std::string> words(1);
  for (const unsigned char letter : text.substr(0, text.find(" #"))) {
    if (isalnum(letter) || letter == '_' || letter >= 0x80) {
      words.back() += static_cast<char>(letter);
    } else {
      words.emplace_back();
    }
  }
  std::erase(words, "");
  std::ranges::sort(words);
  return words;
}

double likeness_of(const std::string& one, const std::string& other) {
  const auto words = words_in(one), other_words = words_in(other);
  std::vector<std::string> common;
  std::ranges::set_intersection(words, other_words, std::back_inserter(common));
  if (common.empty()) return 0;
  // A formatter has moved the arguments to lines of their own.
  const bool is_wrapped =
      (one.ends_with('(') && other.starts_with(one)) || (other.ends_with('(') && one.starts_with(other));
  return std::max(
      is_wrapped ? kLeastLikeness : 0,
      2 * static_cast<double>(common.size()) / static_cast<double>(words.size() + other_words.size()));
}

// The most alike first, and of those the ones whose paths end alike, and then the nearest.
void pair_alike(const CodeLines& before, const CodeLines& after) {
  if (before.size() * after.size() > kMostComparisons) return;
  std::multimap<std::tuple<double, ptrdiff_t, int64_t>, std::pair<CodeLine*, CodeLine*>, std::greater<>>
      pairs;
  for (CodeLine* one : before) {
    for (CodeLine* other : after) {
      const double likeness = one->text() == other->text() ? 1
                                                           : likeness_of(one->frame->source.value_or(""),
                                                                         other->frame->source.value_or(""));
      if (likeness < kLeastLikeness) continue;
      const std::string &path = one->frame->file, &other_path = other->frame->file;
      const ptrdiff_t ending =
          std::mismatch(path.rbegin(), path.rend(), other_path.rbegin(), other_path.rend()).first -
          path.rbegin();
      const int64_t distance = std::abs(one->frame->line.value_or(0) - other->frame->line.value_or(0));
      pairs.emplace(std::tuple(likeness, ending, -distance), std::pair(one, other));
    }
  }
  for (const auto& [score, pair] : pairs) pair_up(*pair.first, *pair.second);
}

// Lines that move keep their order, as the `forward` methods of one file do.
void pair_equal(const CodeLines& before, const CodeLines& after) {
  if (before.size() != after.size()) return pair_alike(before, after);
  for (size_t index = 0; index < before.size(); ++index) pair_up(*before[index], *after[index]);
}

// Only the lines that have one key are compared.
struct PairingRound {
  std::string (*key)(const CodeLine&);
  void (*pair)(const CodeLines&, const CodeLines&);
};

constexpr std::array<PairingRound, 7> kPairingRounds{{
    {[](const CodeLine& line) {
       return fmt::format("{}/{}/{}/{}/{}", line.file_name, line.function(), line.frame->twins_before,
                          line.frame->twins_after, line.text());
     },
     pair_equal},
    {[](const CodeLine& line) {
       return fmt::format("{}/{}/{}", line.file_name, line.function(), line.text());
     },
     pair_equal},
    // The file was renamed, or the function, or both.
    {[](const CodeLine& line) { return fmt::format("{}/{}", line.function(), line.text()); }, pair_equal},
    {[](const CodeLine& line) { return fmt::format("{}/{}", line.file_name, line.text()); }, pair_equal},
    {[](const CodeLine& line) { return fmt::format("{}/{}", line.package(), line.text()); }, pair_equal},
    // The line was edited, perhaps in a copy of the script.
    {[](const CodeLine& line) { return fmt::format("{}/{}", line.file_name, line.function()); }, pair_alike},
    {[](const CodeLine& line) { return fmt::format("{}/{}", line.package(), line.function()); }, pair_alike},
}};

}  // namespace

std::unordered_map<const trace::Frame*, size_t> pair_lines(const Summary& old_run, const Summary& new_run) {
  using Place = std::tuple<bool, std::string, std::optional<int64_t>, std::optional<std::string>,
                           std::optional<std::string>>;
  std::map<Place, CodeLine> lines;
  std::vector<std::pair<const trace::Frame*, const CodeLine*>> frames;
  for (const bool is_new : {false, true}) {
    for (const ProcessSummary& process : (is_new ? new_run : old_run).processes) {
      for (const trace::Frame& frame : process.trace->frames) {
        if (frame.module_offset) continue;
        const std::string name = frame.file.substr(frame.file.rfind('/') + 1);
        const Place place{is_new, name, frame.line, frame.function, frame.source};
        frames.emplace_back(&frame,
                            &lines.try_emplace(place, CodeLine{&frame, name, lines.size()}).first->second);
      }
    }
  }
  for (const PairingRound& round : kPairingRounds) {
    std::map<std::string, std::array<CodeLines, 2>> groups;
    for (auto& [place, line] : lines) {
      if (!line.is_paired) groups[round.key(line)][std::get<bool>(place)].push_back(&line);
    }
    for (const auto& [key, runs] : groups) round.pair(runs[0], runs[1]);
  }
  std::unordered_map<const trace::Frame*, size_t> numbers;
  for (const auto& [frame, line] : frames) numbers[frame] = line->number;
  return numbers;
}

}  // namespace gpumemtrace::analyzer
