#include "trace/reader.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include <charconv>

#include "trace/consistency.h"
#include "trace/copy.h"
#include "trace/fact_names.h"
#include "trace/liveness.h"
#include "trace/other_files.h"
#include "trace/secrets.h"
#include "trace/untrusted.h"

namespace gpumemtrace::trace {
namespace {

namespace fs = std::filesystem;

Trace loaded(UntrustedFile& file, Depth depth) {
  Trace trace;
  load(file, depth, trace);
  return trace;
}

Trace load_whole_commit(const fs::path& path, Depth depth, bool has_lock) {
  const uint32_t commits = count_commits(path);
  const auto was_undisturbed = [&] { return has_lock || count_commits(path) == commits; };
  try {
    Trace trace = loaded(*std::make_unique<UntrustedFile>(path, Database::Access::kRead), depth);
    if (was_undisturbed()) return trace;
  } catch (const SqliteError& error) {
    // A fork of a killed writer can still have its locks.
    if (error.code != SQLITE_READONLY_ROLLBACK && error.code != SQLITE_BUSY && was_undisturbed()) throw;
  } catch (const Error&) {
    if (was_undisturbed()) throw;
  }
  return loaded(*open_rolled_back_copy(path), depth);
}

// Lightning and torch.multiprocessing.spawn set no RANK, or inherit one task's for all their workers.
void take_rank_from_process_group(Trace& trace) {
  const auto count = [&](FactName name) {
    int64_t value = -1;
    for (const Fact& fact : trace.facts) {
      if (fact.name == name) std::from_chars(fact.value.data(), fact.value.data() + fact.value.size(), value);
    }
    return value;
  };
  const int64_t rank = count("group_rank"), size = count("group_size");
  if (rank < 0 || rank >= size || size <= trace.process.world_size.value_or(1)) return;
  trace.process.rank = rank;
  trace.process.world_size = size;
  trace.process.local_rank.reset();
}

void note_jobs_folder(Trace& trace) {
  const auto fact = std::ranges::find(trace.facts, std::string_view(FactName("folder")), &Fact::name);
  if (fact == trace.facts.end() || fact->value.size() < 2) return;
  const std::string folder = fact->value + '/';
  for (Frame& frame : trace.frames)
    frame.folder_length = frame.file.starts_with(folder) && !frame.module_offset ? folder.size() : 0;
}

Trace read_or_throw(const fs::path& path, Depth depth) try {
  if (!fs::exists(path)) throw Error("no such file or folder");
  if (!fs::is_regular_file(path)) throw Error("not a gpumemtrace trace: it is not a regular file");
  if (fs::is_empty(path)) throw Error("not a gpumemtrace trace: the file is empty");
  const bool had_writer = has_live_writer(path);
  Trace trace = load_whole_commit(path, depth, had_writer);
  trace.path = path;
  depth == Depth::kOutline ? check_outline(trace) : check_consistency(trace);
  trace.running = !trace.process.exited && (had_writer || is_written_unseen(path, trace.process));
  return trace;
} catch (const SqliteError& error) {
  if (error.code == SQLITE_NOTADB) throw Error(describe_other_file(path));
  if (error.code == SQLITE_CORRUPT) throw Error("the file is damaged or cut short");
  throw;
}

}  // namespace

void Trace::index_windows() {
  size_t end = 0;
  windows_ends = {end};
  for (const Site& site : sites) {
    while (end < site_windows.size() && site_windows[end].site <= site.id) ++end;
    windows_ends.push_back(end);
  }
}

std::set<int> Trace::devices_in_use() const {
  std::set<int> numbers;
  for (const LayerTotals& totals : layers) {
    if ((totals.layer == Layer::kTensor || totals.layer == Layer::kDriver) && totals.allocations > 0)
      numbers.insert(totals.device);
  }
  return numbers;
}

void load(UntrustedFile& file, Depth depth, Trace& trace) {
  std::vector<Process> processes;
  file.read_table(processes);
  if (processes.size() != 1) throw Error("the trace is damaged: it must describe one process");
  trace.process = processes[0];
  trace.format = file.format();
  const auto load_each = [&](auto&... tables) { (file.read_table(tables), ...); };
  if (depth == Depth::kStatus) {
    load_each(trace.devices, trace.facts, trace.layers, trace.phases);
  } else if (depth == Depth::kOutline) {
    load_each(trace.devices, trace.facts, trace.layers);
    if (trace.devices_in_use().size() > 1) load_each(trace.sites);
  } else {
    std::apply(load_each, trace.aggregate_tables());
  }
  if (depth == Depth::kTotals) load_each(trace.site_kinds);
  if (depth == Depth::kDetail) std::apply(load_each, trace.detail_tables());
  std::erase_if(trace.failures, [](const Failure& failure) { return failure.recovered; });
  mask_secrets(trace);
  note_jobs_folder(trace);
  take_rank_from_process_group(trace);
  trace.index_windows();
}

Trace read(const fs::path& path, Depth depth) {
  try {
    return read_or_throw(path, depth);
  } catch (const std::runtime_error& error) {
    throw Error(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace gpumemtrace::trace
