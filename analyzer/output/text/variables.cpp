#include "analyzer/output/text/variables.h"

#include <fmt/ranges.h>

#include <span>

#include "analyzer/output/wording/lines.h"
#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {
namespace {

constexpr size_t kMostShownPaths = 3, kMostShownLines = 2, kMostTrapNames = 3;

struct KeeperWords {
  const char *keeper, *advice;
};
constexpr std::array<KeeperWords, 3> kKeeperWords{{
    {"outputs that were shown, which are Out[n], _n, and _, __ and ___ for the last three",
     "%gpumemtrace release; to show a value and not keep it, use print() or display()"},
    {"the last error's traceback", "%gpumemtrace release, before you run the cell again"},
    {"_, which is a variable like any other once you assign to it", "del _"},
}};

std::string first_names(const std::vector<std::string>& names) {
  const auto shown = std::span(names).first(std::min(names.size(), kMostTrapNames));
  const size_t rest = names.size() - shown.size();
  return printable(
      fmt::format("{}{}", fmt::join(shown, ", "), rest ? fmt::format(" and {} more", rest) : ""));
}

void add_path_rows(const Variable& variable, std::vector<std::string>& rows) {
  const auto shown = std::span(variable.paths).first(std::min(variable.paths.size(), kMostShownPaths));
  int64_t rest = variable.bytes;
  for (const Holder& path : shown) {
    rows.push_back(fmt::format("{:>9} in {}", size_text(path.bytes), path_text(variable, path)));
    rest -= path.bytes;
  }
  if (const int64_t count = std::ssize(variable.paths) - std::ssize(shown))
    rows.push_back(fmt::format("{:>9} in {}", size_text(rest), count_text(count, "more place")));
}

void add_line_rows(const Variable& variable, std::vector<std::string>& rows) {
  if (variable.lines.empty()) rows.emplace_back("allocated before the recording began");
  for (const Line& line : std::span(variable.lines).first(std::min(variable.lines.size(), kMostShownLines))) {
    const trace::Frame* frame = line.main_frame();
    rows.push_back(fmt::format("{}allocated at {}",
                               line.bytes < variable.bytes ? size_text(line.bytes) + " " : "",
                               frame_text(frame)));
    if (frame && frame->source) rows.push_back("  " + *frame->source);
    if (line.location && !line.inside.empty())
      rows.push_back("  inside " + frame_text(line.inside.front().frame));
  }
}

std::string rerun_text(const Rerun& rerun, const std::vector<Variable>& variables) {
  std::vector<std::string> earlier, names;
  earlier.reserve(rerun.earlier.size());
  for (const int64_t number : rerun.earlier) earlier.push_back(fmt::format("In[{}]", number));
  const std::string heading = fmt::format("RUN AGAIN on GPU {}: In[{}] is the cell that ran as {}",
                                          rerun.device, rerun.latest, first_names(earlier));
  if (!rerun.is_still_held()) {
    return fmt::format(
        "{}\n  {} from before was still there beside its replacement, at the peak of {}\n"
        "  try  set the variable to None at the top of the cell: it keeps its old value until the new is "
        "made",
        heading, size_text(rerun.bytes_at_peak), size_text(rerun.peak_bytes));
  }
  for (const Variable& variable : variables) {
    if (std::ranges::any_of(variable.shares,
                            [&](const Share& share) { return rerun.live_sites.contains(share.site); }))
      names.push_back(variable_name(variable));
  }
  return fmt::format(
      "{}\n  {} from before is still held, by {}\n"
      "  try  if it is no longer needed, delete or empty that at the top of the cell",
      heading, size_text(rerun.live_bytes), first_names(names));
}

}  // namespace

std::string variable_name(const Variable& variable) {
  return variable.has_name() ? variable.paths.front().root() : path_text(variable, variable.paths.front());
}

std::string path_text(const Variable& variable, const Holder& path) {
  if (!variable.library.empty())
    return fmt::format("no tensor: memory that {} took from CUDA", variable.library);
  if (variable.is_workspace)
    return "no variable: cuBLAS's workspaces, which PyTorch keeps for each stream and thread";
  return path.is_reachable() && path.path.empty() ? "holder not known" : holder_text(path);
}

std::string variable_text(const Variable& variable) {
  const Holder& largest = variable.paths.front();
  const bool has_several = variable.paths.size() > 1;
  std::vector<std::string> rows;
  if (has_several) add_path_rows(variable, rows);
  if (const std::string note = holder_note(largest); !note.empty()) rows.push_back(note);
  add_line_rows(variable, rows);
  std::string text =
      fmt::format("{:>10}  {}", size_text(variable.bytes),
                  printable(has_several ? variable_name(variable) : path_text(variable, largest)));
  for (const std::string& row : rows) text += fmt::format("\n{:14}{}", "", printable(row));
  return text;
}

std::string traps_text(const std::vector<Variable>& variables, const std::vector<Rerun>& reruns) {
  std::string text;
  for (const Variable& variable : variables) {
    const std::optional<Keeper> keeper = keeper_of(variable);
    if (!keeper) continue;
    const KeeperWords& words = kKeeperWords[static_cast<size_t>(*keeper)];
    text += fmt::format("KEPT on GPU {} by {}\n{}\n  try  {}\n\n", variable.device, words.keeper,
                        variable_text(variable), words.advice);
  }
  for (const Rerun& rerun : reruns) text += rerun_text(rerun, variables) + "\n\n";
  return text;
}

}  // namespace gpumemtrace::analyzer
