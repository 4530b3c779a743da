// A job in the formats of other tools. docs/reference/exports.md describes them.
#pragma once
#include "analyzer/exports/moment.h"
#include "analyzer/output/io/result_file.h"

namespace gpumemtrace::analyzer::exports {

enum class Format : uint8_t { kPerfetto, kSnapshot, kFolded };
constexpr auto names_of(Format) { return trace::names("perfetto", "snapshot", "folded"); }

struct Request {
  Format format;
  std::optional<Moment> moment;
  std::optional<trace::Layer> layer;
};

// What limits trust in an export, or is made up in it.
class Notes {
 public:
  explicit Notes(const Summary& summary);

  // Once each, however many processes it holds for.
  void add(std::string_view note) { processes_of(note); }
  void add(const ProcessSummary& process, std::string_view note);
  std::vector<std::string> all() const;

 private:
  std::vector<size_t>& processes_of(std::string_view note);

  const Summary& summary_;
  std::vector<std::pair<std::string, std::vector<size_t>>> notes_;  // with the processes that each is about
};

// The job must have been loaded with its detail.
Notes write_export(const Summary& summary, const Request& request, ResultFile& out);

void write_perfetto(const Summary& summary, Notes& notes, ResultFile& out);
void write_snapshot(const Summary& summary, std::optional<Moment> moment, Notes& notes, ResultFile& out);
void write_folded(const Summary& summary, Moment moment, std::optional<trace::Layer> layer, Notes& notes,
                  ResultFile& out);

}  // namespace gpumemtrace::analyzer::exports
