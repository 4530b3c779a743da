#include "analyzer/snapshots/reader.h"

#include <fmt/format.h>

#include <fstream>
#include <mutex>

#include "analyzer/snapshots/replay.h"
#include "trace/temporary_folder.h"
#include "trace/writer.h"

namespace gpumemtrace::analyzer::snapshots {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kLargestFileGib = 16;

// Every protocol that Python 3 writes unasked begins with PROTO.
bool is_pickle(const fs::path& path) {
  std::error_code ignored;
  return is_regular_file(path, ignored) && std::ifstream(path).get() == 0x80;
}

// By way of a file, the rows are ordered, checked and masked like those of any other trace.
trace::Trace as_trace(trace::Rows rows) {
  const TemporaryFolder folder;
  const fs::path path = folder.path() / "snapshot.db";
  trace::Writer(path).commit(rows);
  try {
    return trace::read(path, trace::Depth::kDetail);
  } catch (const trace::Error& error) {
    throw trace::Error(std::string(error.what()).substr(path.string().size() + 2));
  }
}

trace::Trace read_snapshot(const fs::path& path) try {
  if (file_size(path) > kLargestFileGib << 30)
    throw trace::Error(
        fmt::format("it is larger than {} GiB: record it with a lower max_entries", kLargestFileGib));
  std::ifstream file(path, std::ios::binary);
  trace::Rows rows = replay(parse_snapshot(file));
  rows.process.command = "PyTorch snapshot " + path.filename().string();
  trace::Trace trace = as_trace(std::move(rows));
  trace.path = path;
  return trace;
} catch (const std::runtime_error& error) {
  throw trace::Error(fmt::format("{}: {}", path.string(), error.what()));
} catch (const std::bad_alloc&) {
  throw trace::Error(path.string() + ": there is too little memory to read it");
}

}  // namespace

trace::Trace read_trace(const fs::path& path, trace::Depth depth) {
  if (!is_pickle(path)) return trace::read(path, depth);
  // One at a time, since each can take gigabytes.
  static std::mutex mutex;
  static std::map<fs::path, trace::Trace> outlined;
  const std::lock_guard lock(mutex);
  auto known = outlined.extract(path);
  trace::Trace trace = known ? std::move(known.mapped()) : read_snapshot(path);
  if (depth == trace::Depth::kOutline) outlined.emplace(path, trace);
  return trace;
}

std::set<fs::path> snapshots_in(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == ".pickle") files.insert(entry.path());
  }
  return files;
}

}  // namespace gpumemtrace::analyzer::snapshots
