#include "analyzer/model/job.h"

#include <algorithm>
#include <set>

#include "analyzer/symbols/naming.h"

namespace gpumemtrace::analyzer {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> files_of(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};
  std::set<fs::path> files;
  for (const auto& entry : fs::directory_iterator(path, error)) {
    if (entry.path().extension() == ".db") files.insert(entry.path());
  }
  if (error) throw trace::Error(path.string() + ": " + error.message());
  if (files.empty()) throw trace::Error(path.string() + ": the folder holds no traces (*.db)");
  return files;
}

Job read_job(const std::vector<fs::path>& paths, trace::Depth depth) {
  Job job;
  std::set<fs::path> seen;
  for (const fs::path& path : paths) {
    for (const fs::path& file : files_of(path)) {
      trace::Trace trace = trace::read(file, depth);
      if (seen.insert(fs::canonical(file)).second) job.push_back(std::move(trace));
    }
  }
  std::ranges::sort(job, {}, [](const trace::Trace& trace) {
    return std::tie(trace.process.rank, trace.process.started_ns, trace.process.pid, trace.path);
  });
  return job;
}

}  // namespace

Job load_job(const std::vector<fs::path>& paths, trace::Depth depth) {
  Job job = read_job(paths, depth);
  symbols::name_native_frames(job);
  return job;
}

Job load_job_and_store_names(const std::vector<fs::path>& paths, void (*complain)(std::string_view)) {
  Job job = read_job(paths, trace::Depth::kTotals);
  const auto names = symbols::name_native_frames(job);
  for (size_t index = 0; index < job.size(); ++index) {
    try {
      if (job[index].running)
        throw trace::Error(job[index].path.string() +
                           " is still being written, so its native names are not stored");
      if (!names[index].empty()) symbols::write_names(job[index].path, names[index]);
    } catch (const trace::Error& error) {
      complain(error.what());
    }
  }
  return job;
}

}  // namespace gpumemtrace::analyzer
