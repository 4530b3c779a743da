#include "analyzer/model/job.h"

#include <algorithm>

#include "analyzer/model/parallel.h"
#include "analyzer/symbols/naming.h"

namespace gpumemtrace::analyzer {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> files_of(const fs::path& path) {
  std::error_code error;
  if (!fs::exists(path, error) && !error) throw trace::Error(path.string() + ": no such file or folder");
  if (!fs::is_directory(path, error)) return {path};
  std::set<fs::path> files = traces_in(path);
  if (files.empty()) throw trace::Error(path.string() + ": the folder holds no traces (*.db)");
  return files;
}

Job read_job(const Paths& paths, trace::Depth depth, const OnProgress& on_progress) {
  Job job;
  std::mutex mutex;
  const auto take = [&](trace::Trace trace) {
    const std::lock_guard lock(mutex);
    job.push_back(std::move(trace));
  };
  read_each(paths, depth, job, take, on_progress);
  std::ranges::sort(job, {}, &trace::Trace::path);
  std::ranges::stable_sort(job, comes_before, &trace::Trace::process);
  return job;
}

}  // namespace

void read_each(const Paths& paths, trace::Depth depth, Job& job,
               const std::function<void(trace::Trace)>& take, const OnProgress& on_progress) {
  std::vector<Unreadable> files;
  std::set<fs::path> seen;
  std::error_code error;
  for (const fs::path& path : paths) {
    job.is_meant_whole |= fs::is_directory(path, error);
    for (const fs::path& file : files_of(path)) {
      const fs::path canonical = fs::canonical(file, error);
      if (seen.insert(error ? file : canonical).second) files.push_back({file, ""});
    }
  }
  job.is_meant_whole |= files.size() > 1;
  const auto read = [&](size_t index) {
    try {
      take(trace::read(files[index].path, depth));
    } catch (const trace::Error& cause) {
      files[index].message = cause.what();
    }
  };
  for_each_in_parallel(files.size(), read, on_progress);
  if (std::erase_if(files, [](const Unreadable& file) { return file.message.empty(); }) == 0 &&
      !files.empty())
    throw trace::Error(files.front().message + (files.size() > 1 ? "; nor can any other file be read" : ""));
  job.unreadable = std::move(files);
}

std::set<fs::path> traces_in(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".db") files.insert(entry.path());
  }
  if (error) throw trace::Error(folder.string() + ": " + error.message());
  return files;
}

bool comes_before(const trace::Process& one, const trace::Process& other) {
  return std::tie(one.rank, one.started_ns, one.pid) < std::tie(other.rank, other.started_ns, other.pid);
}

Job load_job(const Paths& paths, trace::Depth depth, const OnProgress& on_progress) {
  Job job = read_job(paths, depth, on_progress);
  symbols::name_native_frames(job);
  return job;
}

Job load_job_and_store_names(const Paths& paths, void (*complain)(std::string_view)) {
  Job job = read_job(paths, trace::Depth::kTotals, {});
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
