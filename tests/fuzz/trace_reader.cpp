// The reader, and all that is made from what it lets through. An input is a list of edits to the sample
// trace: to its bytes or, since few of those get past SQLite, to its rows.
#include <fstream>
#include <sstream>

#include "analyzer/exports/export.h"
#include "analyzer/input/load.h"
#include "analyzer/live/growth.h"
#include "analyzer/output/json/json.h"
#include "analyzer/output/page/page.h"
#include "analyzer/output/text/text.h"
#include "analyzer/symbols/naming.h"
#include "tests/fuzz/targets.h"
#include "trace/consistency.h"

namespace gpumemtrace::fuzz {
namespace {

bool is_accepted(const trace::Trace& trace) try {
  trace::check_consistency(trace);
  return true;
} catch (const trace::Error&) {
  return false;
}

class Edits {
 public:
  explicit Edits(Input input) : rest_(input) {}

  void apply(std::string& file) {
    while (!rest_.empty()) {
      const size_t at = number(3) % file.size();
      const Input bytes = take(1 + number(1) % 4);
      file.replace(at, bytes.size(), bytes);
    }
  }

  // An edit that the reader refuses is taken back, so that one input can carry many that it accepts.
  void apply(trace::Trace& trace) {
    std::vector process{trace.process};
    const auto try_edit = [&](auto& rows) {
      const auto before = rows;
      edit_table(rows);
      if (process.size() == 1) trace.process = process.front();
      if (process.size() == 1 && is_accepted(trace)) return;
      rows = before;
      trace.process = process.front();
    };
    auto tables = std::tuple_cat(std::tie(process), trace.aggregate_tables(), trace.detail_tables());
    while (!rest_.empty()) with_one_of(tables, number(1), try_edit);
  }

  uint64_t number(size_t bytes) {
    uint64_t value = 0;
    for (const unsigned char byte : take(bytes)) value = value << 8 | byte;
    return value;
  }

 private:
  Input take(size_t count) {
    const Input taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <class Tuple>
  static void with_one_of(Tuple all, size_t choice, auto work) {
    choice %= std::tuple_size_v<Tuple>;
    std::apply([&](auto&... each) { ((choice-- == 0 ? work(each) : void()), ...); }, all);
  }

  template <class Row>
  void edit_table(std::vector<Row>& rows) {
    const size_t kind = number(1) % 8, column = number(1);
    if (rows.empty()) rows.emplace_back();
    const auto row = rows.begin() + static_cast<ptrdiff_t>(number(2) % rows.size());
    if (kind == 0) return void(rows.erase(row, rows.end()));
    if (kind == 1) return void(rows.insert(row, Row(*row)));
    const Input edit = rest_;
    // One cell, or the rest of its column.
    for (auto at = row; at != (kind < 5 ? row + 1 : rows.end()); ++at) {
      rest_ = edit;
      with_one_of(at->columns(), column, [&](auto& cell) { edit_cell(cell); });
    }
  }

  void edit_cell(std::string& text) {
    const size_t kind = number(1);
    const Input part = take(kind / 2 % 40);
    text = (kind % 2 ? text : "") + std::string(part.substr(0, part.find('\0')));
  }
  template <trace::Named Enum>
  void edit_cell(Enum& value) {
    value = static_cast<Enum>(number(1) % names_of(value).size());
  }
  // Limits lie at powers of two.
  template <std::integral T>
  void edit_cell(T& value) {
    const uint64_t kind = number(1), small = number(1), power = uint64_t{1} << small % 64;
    const std::array<uint64_t, 8> choices{
        0, small, -small, power, power - 1, -power, value + small - 128, value * small};
    value = static_cast<T>(choices[kind % choices.size()]);
  }
  template <class T>
  void edit_cell(std::optional<T>& value) {
    number(1) % 4 == 3 ? value.reset() : edit_cell(value ? *value : value.emplace());
  }

  Input rest_;
};

const trace::Trace& sample() {
  static const trace::Trace kSample = trace::read(SAMPLE_TRACE, trace::Depth::kDetail);
  return kSample;
}

trace::Trace with_edited_bytes(Edits& edits) {
  static const std::string kBytes = (std::ostringstream() << std::ifstream(SAMPLE_TRACE).rdbuf()).str();
  std::string bytes = kBytes;
  edits.apply(bytes);
  return trace::read(scratch_file("trace.db", bytes), trace::Depth::kDetail);
}

trace::Trace with_edited_rows(Edits& edits) {
  trace::Trace trace = sample();
  edits.apply(trace);
  trace.index_windows();
  return trace;
}

void compare_with_sample(const analyzer::Summary& summary, analyzer::Terminal& out, bool is_new) {
  using namespace analyzer;
  static const Job kJob = load_job({SAMPLE_TRACE}, trace::Depth::kDetail);
  static const Summary kOther = summarise(kJob);
  const Diff diff = is_new ? compare(kOther, summary, {}) : compare(summary, kOther, {});
  print_diff(out, diff);
  is_new ? diff_json(diff) : diff_page_json(diff, SourceLines::kShown);
}

void export_as(const analyzer::Summary& summary, size_t choice) try {
  using namespace analyzer::exports;
  const auto format = static_cast<Format>(choice % 3);
  const std::array<std::optional<Moment>, 4> moments{std::nullopt, Moment::kPeak, Moment::kFailure,
                                                     Moment::kEnd};
  analyzer::ResultFile nowhere("/dev/null", "an export");
  write_export(summary, {format, format == Format::kPerfetto ? std::nullopt : moments[choice / 3 % 4], {}},
               nowhere)
      .all();
} catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the trace lacks that moment
}

// One output for each input, so that more inputs are tried.
void analyse(trace::Trace trace, size_t output, bool has_second_rank) {
  using namespace analyzer;
  if (output == 0) return void(live::find_growth(std::move(trace)));
  Job job;
  job.push_back(std::move(trace));
  if (has_second_rank) {
    job.front().process.rank = job.front().process.rank.value_or(0);
    job.emplace_back(sample()).process.rank = 1;
  }
  symbols::name_native_frames(job);
  const Summary summary = summarise(job);
  Terminal out(stdout);
  if (output <= 4) return print_summary(out, summary);
  if (output == 5) return print_summary_json(summary, {});
  if (output == 6) return void(report_page_json(summary, SourceLines::kShown));
  if (output <= 9) return compare_with_sample(summary, out, output != 7);
  export_as(summary, output);
}

}  // namespace

void trace_reader(Input input) try {
  Edits edits(input);
  const size_t plan = edits.number(1), output = edits.number(1) % 22;
  analyse(plan % 4 == 0 ? with_edited_bytes(edits) : with_edited_rows(edits), output, plan / 4 % 4 == 3);
} catch (const trace::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
}

}  // namespace gpumemtrace::fuzz
