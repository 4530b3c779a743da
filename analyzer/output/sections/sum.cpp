#include "analyzer/output/sections/sum.h"

#include <fmt/ranges.h>

#include "analyzer/model/libraries.h"
#include "analyzer/output/wording/lines.h"
#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {
namespace {

struct PartWords {
  const char *label, *note;
};
constexpr std::array<PartWords, names_of(Part{}).size()> kPartWords{{
    {"PyTorch's tensors", ""},
    {"PyTorch's cache, unused", ""},
    {"KV cache", "full by design"},
    {"", ""},
    {"stream-ordered pools, unused", ""},
    {"CUDA graphs' allocations", ""},
    {"rounding up to 2 MiB pages", ""},
    {"CUDA's context", ""},
    {"loaded kernels and graphs", ""},
    {"managed memory", "on the GPU only where it is in use"},
    {"imported memory", "counted for the process that exported it"},
    {"unmapped tensors", "no GPU memory was beneath them"},
}};

std::string term_label(const Term& term) {
  if (term.part != Part::kLibrary) return kPartWords[static_cast<size_t>(term.part)].label;
  return term.library == kPyTorch ? "PyTorch, outside its cache" : term.library;
}

std::string note_of(const Term& term) {
  if (term.tensor_peak_bytes)
    return fmt::format("only at that moment: tensors peaked at {}", size_text(term.tensor_peak_bytes));
  if (!term.pool_bytes) return kPartWords[static_cast<size_t>(term.part)].note;
  return fmt::format(
      "{}taken once at start-up, like a pool; its use is not seen",
      term.pool_bytes < term.bytes - term.bytes / 100 ? size_text(term.pool_bytes) + " was " : "");
}

Json term_json(const Term& term) {
  return joined({{"part", trace::name_of(term.part)},
                 {"library", term.library.empty() ? Json() : Json(term.library)},
                 {"label", term_label(term)},
                 {"note", note_of(term)},
                 {"bytes", term.bytes},
                 {"pool_bytes", term.pool_bytes}},
                place_json(term.lines.empty() ? Line{} : term.lines.front()));
}

bool is_same_term(const Term& one, const Term& other) {
  return one.part == other.part && one.library == other.library;
}

std::vector<const Term*> terms_of_all(const std::vector<SumColumn>& columns) {
  std::vector<const Term*> all;
  for (const SumColumn& column : columns) {
    for (const Term& term : column.sum->terms) {
      if (std::ranges::none_of(all, [&](const Term* known) { return is_same_term(*known, term); }))
        all.push_back(&term);
    }
  }
  std::ranges::stable_sort(all, {}, &Term::part);
  return all;
}

// Where the context was made and kernels were first used is nothing to act on.
std::string remark_on(const Term& term) {
  const trace::Frame* frame = term.lines.empty() || term.part == Part::kContext || term.part == Part::kModules
                                  ? nullptr
                                  : term.lines.front().location;
  std::vector<std::string> remarks;
  if (frame) remarks.push_back((term.lines.size() > 1 ? "most at " : "at ") + frame_text(*frame));
  if (const std::string note = note_of(term); !note.empty()) remarks.push_back(note);
  return fmt::format("{}", fmt::join(remarks, ": "));
}

}  // namespace

Json sum_json(const Summary& summary, const ProcessSummary& process, const std::optional<Sum>& sum) {
  if (!sum) return nullptr;
  Json parts = Json::array(), outside = Json::array();
  for (const Term& term : sum->terms) (term.is_in_sum() ? parts : outside).push_back(term_json(term));
  const auto neighbour_json = [&](const trace::Neighbour& neighbour) {
    const auto sibling = std::ranges::find_if(summary.processes, [&](const ProcessSummary& other) {
      return other.trace->process.is_known_as(neighbour.pid, process.trace->process.host);
    });
    return Json{
        {"pid", neighbour.pid},
        {"bytes", or_null(neighbour.bytes)},
        {"rank", sibling == summary.processes.end() ? Json() : or_null(sibling->trace->process.rank)}};
  };
  return {{"seconds", seconds(sum->time_ns)},
          {"process_bytes", or_null(sum->process_bytes)},
          {"unexplained_bytes", or_null(sum->unexplained_bytes())},
          {"unmeasured_loads", sum->unmeasured_loads},
          {"parts", parts},
          {"outside", outside},
          {"other_bytes", or_null(sum->other_bytes())},
          {"other_processes", array_of(sum->neighbours, neighbour_json)}};
}

void print_sums(Terminal& out, const trace::Trace& trace, const std::vector<SumColumn>& columns) {
  using Style = Terminal::Style;
  const auto print = [&](Style style, const std::string& label, const auto& cell_of,
                         const std::string& remark = "") {
    std::string cells;
    for (const SumColumn& column : columns) cells += fmt::format(" {:>10}", cell_of(column));
    out.line(style, "  {:<32}{}{}{}", label, cells, remark.empty() ? "" : "  ", remark);
  };
  const auto print_figure = [&](const char* label, const auto& figure_of, const std::string& remark = "") {
    const auto cell_of = [&](const SumColumn& column) {
      const std::optional<int64_t> bytes = std::invoke(figure_of, *column.sum);
      return !bytes ? "not known" : *bytes < 0 ? change_text(*bytes) : size_text(*bytes);
    };
    print(Style::kPlain, label, cell_of, remark);
  };
  const auto print_terms = [&](bool in_sum) {
    for (const Term* term : terms_of_all(columns)) {
      const auto bytes_of = [&](const Sum& sum) {
        const auto found =
            std::ranges::find_if(sum.terms, [&](const Term& other) { return is_same_term(*term, other); });
        return found == sum.terms.end() ? 0 : found->bytes;
      };
      if (term->is_in_sum() == in_sum)
        print_figure(((in_sum ? "  " : "  not in it: ") + term_label(*term)).c_str(), bytes_of,
                     remark_on(*term));
    }
  };
  const Sum& first = *columns.front().sum;
  print(Style::kHeading, "What nvidia-smi shows", [](const SumColumn& column) { return column.title; });
  print_terms(true);
  print_figure(
      "  unexplained", &Sum::unexplained_bytes,
      first.process_bytes && first.unmeasured_loads && first.unexplained_bytes() > 0
          ? count_text(first.unmeasured_loads, "load") + " of a context or code could not be measured"
          : "");
  print_figure("  = this process", &Sum::process_bytes,
               first.process_bytes ? "" : "NVML: " + trace.process.nvml);
  print_terms(false);
  // The driver itself keeps a little of every card.
  static constexpr int64_t kDriversOwn = 64 << 20;
  if (std::ranges::any_of(columns,
                          [](const SumColumn& column) { return column.sum->other_bytes() > kDriversOwn; }))
    print_figure("  other processes on the card", &Sum::other_bytes, first.process_bytes ? "" : "at most");
}

}  // namespace gpumemtrace::analyzer
