// All of the recorder's writing. One thread uses it.
#pragma once
#include "preload/metadata/other_projects.h"
#include "preload/metadata/package_versions.h"
#include "preload/metadata/settings.h"
#include "preload/metadata/source_lines.h"
#include "trace/writer.h"

namespace gpumemtrace::recorder {

class Output {
 public:
  explicit Output(Settings settings) : settings_(std::move(settings)) {}

  // Takes all rows but the process's. The trace appears with the first commit.
  void stage(trace::Rows& changes);
  // Whether some room is left within the limit, once old events have gone.
  bool has_room() const {
    return trouble_ || (staged_bytes_ <= comfortable_bytes() && writer_->is_within_read_limit());
  }
  // False if the file system refused this or a `stage`, which keeps the rows for another try. What cannot get
  // better is thrown.
  bool commit();
  void stage_again();
  // The path, and the cause of that refusal.
  std::string trouble() const { return trouble_.value_or(""); }
  // Any thread may ask once there has been a commit.
  std::string path() const { return path_; }
  bool is_deleted() const { return has_trace_ && writer_->is_deleted(); }
  // Tells the trace, if it can be told without any more room, how the job stands and what is not in it.
  void note_loss(const trace::Process& process);
  // Adds it to the last commit, if there has been one.
  void commit_fact(trace::Fact fact);
  // Ends the trace at its last commit, though the job goes on.
  void note_stop(const std::string& cause) noexcept;
  void close(const trace::Process& process);

  void forget_in_child() noexcept;

 private:
  int64_t comfortable_bytes() const { return settings_.max_size / 8 * 7; }
  template <class Work>
  void with_writer(Work work);
  void write_rows(trace::Rows& changes);
  void announce();
  bool add_to_manifest(const std::string& path) const;
  [[noreturn]] void give_up(trace::Writer& writer);

  Settings settings_;
  std::filesystem::path path_;
  std::unique_ptr<trace::Writer> writer_;
  std::vector<trace::Rows> uncommitted_;
  std::optional<std::string> trouble_;
  int64_t staged_bytes_ = 0;
  trace::Process committed_process_;
  SourceLines sources_{settings_.start_folder};
  PackageVersions versions_;
  OtherProjects other_projects_{settings_};
  bool has_trace_ = false;
  bool was_refused_ = false;
  bool is_in_manifest_ = false;  // then `gpumemtrace run` speaks for us
};

}  // namespace gpumemtrace::recorder
