// An unlisted command, for python/gpumemtrace/notebook/reruns.py. Its JSON may change with that.
#include "analyzer/command/commands.h"
#include "analyzer/model/code.h"
#include "analyzer/output/json_parts.h"

namespace gpumemtrace::analyzer {
namespace {

bool is_in_cell(const trace::Frame& frame) { return frame.file.starts_with("In["); }

// The cell that was running, its statement, and a hash of the calls beneath. Null if there was no cell.
Json request_in_cell(const trace::Trace& trace, int64_t stack, int device) {
  const trace::Frame* outermost = nullptr;
  std::string calls;
  size_t beneath = 0;
  for (const trace::Stack* node : path_of(trace, stack)) {
    const trace::Frame& frame = trace.frame(node->frame);
    // A function's cell has a new name each time that it is run.
    if (is_in_cell(frame)) {
      outermost = &frame;
      beneath = calls.size();
    }
    calls += is_in_cell(frame) ? frame.function.value_or("") : std::to_string(frame.id);
    calls += ' ';
  }
  if (!outermost || outermost->function != "<module>") return {};
  return {{"cell", outermost->file},
          {"statement", outermost->source.value_or("")},
          {"calls", std::hash<std::string>()(calls.substr(0, beneath))},
          {"device", device},
          {"site", 0},
          {"bytes_at_peak", 0}};
}

}  // namespace

int list_cells_requests(const Options& options) {
  const Job job = load_job(options.traces);
  const trace::Trace& trace = job.front();
  Json requests = Json::array(), peaks = Json::object();
  for (const trace::Site& site : trace.sites) {
    Json request =
        site.layer == trace::Layer::kTensor ? request_in_cell(trace, site.stack, site.device) : Json();
    if (!request.is_null())
      requests.push_back(joined(request, {{"site", site.id}, {"bytes_at_peak", site.bytes_at_peak}}));
  }
  for (const trace::Failure& failure : trace.failures) {
    if (Json request = request_in_cell(trace, failure.stack, failure.device); !request.is_null())
      requests.push_back(std::move(request));
  }
  for (const trace::LayerTotals& totals : trace.layers) {
    if (totals.layer == trace::Layer::kTensor) peaks[std::to_string(totals.device)] = totals.peak_bytes;
  }
  fmt::print("{}\n", dump({{"requests", requests}, {"peaks", peaks}}, -1));
  return kFine;
}

}  // namespace gpumemtrace::analyzer
