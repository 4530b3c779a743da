#include "analyzer/input/load.h"

#include <algorithm>

#include "analyzer/input/parallel.h"
#include "analyzer/model/ending.h"
#include "analyzer/snapshots/reader.h"
#include "analyzer/symbols/naming.h"
#include "trace/other_files.h"

namespace gpumemtrace::analyzer {
namespace {

namespace fs = std::filesystem;

// macOS puts one beside each file that it copies to a share or into an archive.
bool is_apple_double(const fs::path& path) { return path.filename().string().starts_with("._"); }

std::set<fs::path> files_of(const fs::path& path) {
  std::error_code error;
  if (!fs::exists(path, error) && !error) throw trace::Error(path.string() + ": no such file or folder");
  if (!fs::is_directory(path, error)) return {path};
  std::set<fs::path> files = traces_in(path);
  if (files.empty()) files = snapshots::snapshots_in(path);
  if (files.empty()) throw trace::Error(path.string() + ": the folder holds no traces (*.db)");
  return files;
}

Paths list_files(const Paths& paths, Job& job) {
  Paths files;
  std::set<fs::path> seen;
  std::error_code error;
  for (const fs::path& path : paths) {
    job.is_meant_whole |= fs::is_directory(path, error);
    for (const fs::path& file : files_of(path)) {
      const fs::path canonical = fs::canonical(file, error);
      if (seen.insert(error ? file : canonical).second) files.push_back(file);
    }
  }
  if (!std::ranges::all_of(files, is_apple_double)) std::erase_if(files, is_apple_double);
  job.is_meant_whole |= files.size() > 1;
  return files;
}

// Hands `take` each trace that can be read, one at a time, and notes the others in `job`.
void read_each(const Paths& files, trace::Depth depth, Job& job,
               const std::function<void(trace::Trace)>& take, const OnProgress& on_progress) {
  std::vector<Unreadable> failed(files.size());
  std::mutex mutex;
  const auto read = [&](size_t index) {
    try {
      trace::Trace trace = snapshots::read_trace(files[index], depth);
      const std::lock_guard lock(mutex);
      take(std::move(trace));
    } catch (const trace::Error& cause) {
      failed[index] = {files[index], cause.what()};
    }
  };
  for_each_in_parallel(files.size(), read, on_progress);
  if (std::erase_if(failed, [](const Unreadable& file) { return file.message.empty(); }) == 0 &&
      !files.empty())
    throw trace::Error(failed.front().message + (files.size() > 1 ? "; nor can any other file be read" : ""));
  std::ranges::move(failed, std::back_inserter(job.unreadable));
}

// Of traces, or of peers.
void sort_by_rank_and_time(auto& items) {
  std::ranges::sort(items, {}, [](const auto& item) {
    return std::tie(item.process.rank, item.process.started_ns, item.process.pid, item.path);
  });
}

void read_into(Job& job, const Paths& files, trace::Depth depth, const OnProgress& on_progress) {
  read_each(files, depth, job, [&](trace::Trace trace) { job.push_back(std::move(trace)); }, on_progress);
  sort_by_rank_and_time(job);
}

}  // namespace

Peers survey(const Paths& paths, Job& job, const OnProgress& on_progress) {
  Peers peers;
  std::vector<RunMember> members;
  const auto take = [&](const trace::Trace& outline) {
    peers.emplace_back(outline);
    members.emplace_back(outline, outline.path, outline.running);
  };
  read_each(list_files(paths, job), trace::Depth::kOutline, job, take, on_progress);
  job.runs = split_into_runs(std::move(members));
  const std::set<fs::path> newest(job.runs.back().traces.begin(), job.runs.back().traces.end());
  std::erase_if(peers, [&](const Peer& peer) { return !newest.contains(peer.path); });
  sort_by_rank_and_time(peers);
  return peers;
}

std::set<fs::path> traces_in(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    const fs::path& path = entry.path();
    if ((path.extension() == ".db" || trace::is_only_compressed_copy(path)) && !is_apple_double(path))
      files.insert(path);
  }
  if (error) throw trace::Error(folder.string() + ": " + error.message());
  return files;
}

Job load_job(const Paths& paths, trace::Depth depth, const OnProgress& on_progress) {
  Job job;
  Paths files = list_files(paths, job);
  if (files.size() > 1) {
    survey(files, job, {});
    files = job.runs.back().traces;
  }
  read_into(job, files, depth, on_progress);
  symbols::name_native_frames(job);
  return job;
}

Job load_job_and_store_names(const Paths& paths, void (*complain)(std::string_view)) {
  Job job;
  read_into(job, list_files(paths, job), trace::Depth::kTotals, {});
  const auto names = symbols::name_native_frames(job);
  for (size_t index = 0; index < job.size(); ++index) {
    try {
      if (ending_of(job[index]) == Ending::kSnapshot)
        throw trace::Error(job[index].path.string() + " is a snapshot, whose native frames are not read");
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
