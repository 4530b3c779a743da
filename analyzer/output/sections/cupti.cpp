#include "analyzer/output/sections/cupti.h"

#include "analyzer/model/gpu_work.h"
#include "analyzer/model/quantities.h"

namespace gpumemtrace::analyzer {
namespace {

constexpr size_t kCuptiRowsListed = 10;

template <class Row>
std::vector<Row> largest_cupti_rows(std::vector<Row> rows, int64_t Row::* size) {
  std::ranges::stable_sort(rows, std::greater(), size);
  rows.resize(std::min(rows.size(), kCuptiRowsListed));
  return rows;
}

std::string busy_text(int64_t ns) {
  return ns < 1'000'000 ? "under 1 ms" : fmt::format("{:.3f} s", seconds(ns));
}

Json cupti_totals_json(const trace::CuptiTotals& totals) {
  return {{"device", device_json(totals.device)},      {"kind", totals.kind},
          {"allocations", totals.allocations},         {"frees", totals.frees},
          {"allocated_bytes", totals.allocated_bytes}, {"freed_bytes", totals.freed_bytes}};
}

Json cupti_pool_json(const trace::CuptiPool& pool) {
  return {{"device", device_json(pool.device)},
          {"peak_bytes", pool.peak_bytes},
          {"peak_used_bytes", pool.peak_used_bytes},
          {"final_bytes", pool.bytes},
          {"release_threshold", or_null(pool.release_threshold)},
          {"destroyed", pool.destroyed}};
}

Json cupti_static_json(const trace::Trace& trace) {
  const auto total_json = [](const auto& entry) {
    return Json{{"device", device_json(entry.first)}, {"bytes", entry.second}};
  };
  const auto variable_json = [](const trace::CuptiVariable& variable) {
    return Json{{"device", device_json(variable.device)},
                {"name", symbol_text(variable.name)},
                {"bytes", variable.bytes}};
  };
  return {{"devices", array_of(static_bytes_of(trace), total_json)},
          {"largest",
           array_of(largest_cupti_rows(trace.cupti_variables, &trace::CuptiVariable::bytes), variable_json)}};
}

Json cupti_loads_json(const trace::CuptiLoads& loads) {
  return {{"kind", name_of(loads.kind)}, {"count", loads.loads}, {"seconds", seconds(loads.duration_ns)}};
}

Json cupti_work_json(const trace::Trace& trace) {
  const auto total_json = [](const auto& entry) {
    const auto& [kind, totals] = entry;
    return Json{{"kind", name_of(kind)},
                {"count", totals.count},
                {"seconds", seconds(totals.busy_ns)},
                {"bytes", totals.bytes}};
  };
  const auto kernel_json = [](const trace::CuptiKernel& kernel) {
    return Json{
        {"name", symbol_text(kernel.name)}, {"count", kernel.launches}, {"seconds", seconds(kernel.busy_ns)}};
  };
  return {{"note", or_null(missing_work_note(trace))},
          {"totals", array_of(work_totals_of(trace), total_json)},
          {"longest_kernels",
           array_of(largest_cupti_rows(trace.cupti_kernels, &trace::CuptiKernel::busy_ns), kernel_json)}};
}

void print_cupti_memory(Terminal& out, const trace::Trace& trace) {
  for (const trace::CuptiPool& pool : largest_cupti_rows(trace.cupti_pools, &trace::CuptiPool::peak_bytes)) {
    if (pool.peak_bytes == 0) continue;
    out.line("  a pool on {}: up to {}, with up to {} in use",
             pool.device == trace::kHost ? "the host" : fmt::format("GPU {}", pool.device),
             size_text(pool.peak_bytes), size_text(pool.peak_used_bytes));
  }
  for (const auto& [device, bytes] : static_bytes_of(trace)) {
    const trace::CuptiVariable* largest = nullptr;
    for (const trace::CuptiVariable& variable : trace.cupti_variables) {
      if (variable.device == device && (!largest || variable.bytes > largest->bytes)) largest = &variable;
    }
    out.line("  static variables on GPU {}: {}{}", device, size_text(bytes),
             largest ? fmt::format("; the largest was {}, {}", symbol_text(largest->name),
                                   size_text(largest->bytes))
                     : "");
  }
  for (const trace::CuptiLoads& loads : trace.cupti_loads) {
    out.line("  loaded lazily: {} in {}", count_text(loads.loads, name_of(loads.kind)),
             busy_text(loads.duration_ns));
  }
}

void print_cupti_work(Terminal& out, const trace::Trace& trace) {
  constexpr std::array kLabels{"kernels", "copies to the GPU", "copies to the host", "other copies"};
  for (const auto& [kind, totals] : work_totals_of(trace)) {
    out.line("  {}: {} in {}{}", kLabels[static_cast<size_t>(kind)], totals.count, busy_text(totals.busy_ns),
             kind == trace::Work::kKernel ? "" : ", " + size_text(totals.bytes));
  }
  if (const auto note = missing_work_note(trace)) out.line("  {}", *note);
}

// A kernel's name is in the page once, however many windows have it.
void add_cupti_lanes(const ProcessSummary& process, Json& lanes) {
  std::map<int64_t, const trace::CuptiKernel*> kernels;
  for (const trace::CuptiKernel& kernel : process.trace->cupti_kernels) kernels[kernel.id] = &kernel;
  struct Lane {
    Json columns, names = Json::array();
    std::map<int64_t, size_t> places;
  };
  std::map<std::pair<int, trace::Work>, Lane> all;
  for (const trace::CuptiWindow& window : process.trace->cupti_windows) {
    if (window.count <= 0) continue;
    auto& [columns, names, places] = all[{window.device, window.kind}];
    columns["start_seconds"].push_back(seconds(window.start_ns));
    columns["end_seconds"].push_back(seconds(window.end_ns));
    columns["counts"].push_back(window.count);
    columns["busy_seconds"].push_back(seconds(window.busy_ns));
    columns["bytes"].push_back(window.bytes);
    const auto kernel = kernels.find(window.longest_kernel);
    const bool is_named = kernel != kernels.end();
    if (is_named && places.try_emplace(kernel->first, names.size()).second)
      names.push_back(symbol_text(kernel->second->name));
    columns["longest"].push_back(is_named ? Json(places[kernel->first]) : Json());
  }
  for (const auto& [key, lane] : all) {
    lanes.push_back(joined({{"process_index", process.index},
                            {"device", device_json(key.first)},
                            {"kind", name_of(key.second)},
                            {"names", lane.names}},
                           lane.columns));
  }
}

}  // namespace

Json cupti_json(const trace::Trace& trace) {
  const trace::CuptiSession session =
      trace.cupti_session.empty() ? trace::CuptiSession{} : trace.cupti_session.front();
  return {{"state", trace.process.cupti},
          {"library", or_null(session.library)},
          {"api_version", or_null(session.version)},
          {"jobs_own", session.library ? Json(session.is_jobs_own) : Json()},
          {"totals", array_of(trace.cupti_totals, cupti_totals_json)},
          {"pools", array_of(trace.cupti_pools, cupti_pool_json)},
          {"static", cupti_static_json(trace)},
          {"loads", array_of(trace.cupti_loads, cupti_loads_json)},
          {"work", session.wants_work ? cupti_work_json(trace) : Json()}};
}

void print_cupti(Terminal& out, const trace::Trace& trace) {
  int64_t records = 0;
  for (const trace::CuptiTotals& totals : trace.cupti_totals) records += totals.allocations + totals.frees;
  out.line(Terminal::Style::kFaint, "CUPTI: {} ({})", count_text(records, "memory record"),
           trace.process.cupti);
  print_cupti_memory(out, trace);
  print_cupti_work(out, trace);
}

Json cupti_page_json(const Summary& summary) {
  Json lanes = Json::array();
  for (const ProcessSummary& process : summary.processes) add_cupti_lanes(process, lanes);
  return {{"work", lanes}};
}

}  // namespace gpumemtrace::analyzer
