#include "preload/recorder/output.h"

#include <fmt/format.h>
#include <sqlite3.h>
#include <unistd.h>

#include <utility>

#include "preload/metadata/ancestry.h"
#include "preload/recorder/say.h"
#include "preload/recorder/verdict_at_exit.h"
#include "trace/fact_names.h"

namespace gpumemtrace::recorder {

// As a shell needs it.
static std::string as_word(const std::string& text) {
  const auto is_plain = [](unsigned char byte) {
    return byte >= 0x80 || isalnum(byte) || strchr("/._-+,:@%=", byte);
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string quoted = "'";
  for (const char byte : text) quoted += byte == '\'' ? std::string("'\\''") : std::string(1, byte);
  return quoted + '\'';
}

template <class Work>
void Output::with_writer(Work work) {
  if (trouble_) return;
  const auto explained = [&](std::string_view cause) {
    return fmt::format("cannot write {}: {}", path_.string(), cause);
  };
  try {
    if (!writer_) writer_ = std::make_unique<trace::Writer>(path_);
    return work(*writer_);
  } catch (const trace::SqliteError& error) {
    trouble_ = explained(is_deleted()                            ? "it was deleted, with all that it held"
                         : error.code == SQLITE_READONLY_DBMOVED ? "it was moved"
                                                                 : error.what());
  } catch (const std::system_error& error) {
    trouble_ = explained(error.code().message());
  } catch (const std::exception& error) {
    note_stop(error.what());
    throw trace::Error(explained(error.what()));
  }
  has_trace_ ? writer_->roll_back() : writer_.reset();
  // An empty entry tells `run` that a process used a GPU, and says for itself why it has no trace.
  if (!has_trace_ && !std::exchange(was_refused_, true)) add_to_manifest("");
}

void Output::stage(trace::Rows& changes) {
  if (path_.empty()) {
    committed_process_ = changes.process;
    committed_process_.phase = committed_process_.failures = 0;
    path_ = settings_.trace_path(changes.process);
    changes.variables = settings_.memory_variables;
    std::ranges::move(launch_facts(settings_, changes.process), std::back_inserter(changes.facts));
  }
  for (const trace::Notice& notice : changes.notices) say({notice.text});
  sources_.add_to(changes.frames, stacks::take_running_lines());
  versions_.add_to(changes);
  other_projects_.mark(changes.frames);
  uncommitted_.push_back(std::exchange(changes, {}));
  changes.process = uncommitted_.back().process;
  write_rows(uncommitted_.back());
}

void Output::stage_again() {
  trouble_.reset();
  for (trace::Rows& changes : uncommitted_) write_rows(changes);
}

void Output::write_rows(trace::Rows& changes) {
  with_writer([&](trace::Writer& writer) {
    writer.stage(changes);
    staged_bytes_ = writer.trim_to(comfortable_bytes());
  });
}

bool Output::commit() {
  constexpr int64_t kRoomForLastNotice = 32 << 10;
  const bool fits = staged_bytes_ + kRoomForLastNotice <= settings_.max_size;
  with_writer([&](trace::Writer& writer) {
    if (!fits || !writer.is_within_read_limit()) give_up(writer);
    writer.commit();
  });
  if (trouble_) return false;
  announce();
  committed_process_ = uncommitted_.back().process;
  uncommitted_.clear();
  return true;
}

void Output::note_loss(const trace::Process& process) {
  if (has_trace_) writer_->update_in_place(process);
}

void Output::commit_fact(trace::Fact fact) {
  if (!has_trace_) return;
  trace::Rows rows;
  rows.process = committed_process_;
  rows.facts.push_back(std::move(fact));
  with_writer([&](trace::Writer& writer) { writer.commit(rows); });
}

// Without this the trace would pass for that of a process that was killed.
void Output::note_stop(const std::string& cause) noexcept {
  writer_.reset();
  if (!has_trace_) return;
  try {
    trace::add_fact(path_, trace::lasting_fact("recording_stopped", cause));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the job's stderr has the cause
  }
}

// The trace stays as it was at the last commit, and says why it ends there.
void Output::give_up(trace::Writer& writer) {
  const std::string cause =
      "the job's stacks and totals alone need more than " +
      (writer.is_within_read_limit() ? fmt::format("--max-size, {} bytes", settings_.max_size)
                                     : "a trace may hold");
  writer.roll_back();
  trace::Rows last;
  last.process = committed_process_;
  last.process.exited = false;
  last.process.outgrew_limit = true;
  last.notices.push_back({0, "recording stopped before the job did: " + cause});
  writer.commit(last);
  announce();
  throw trace::Error(cause);
}

void Output::announce() {
  if (std::exchange(has_trace_, true)) return;
  path_ = writer_->path();
  is_in_manifest_ = add_to_manifest(path_);
}

bool Output::add_to_manifest(const std::string& path) const {
  // Never created here: a rank on another host inherits the variable but not the file.
  const int manifest = open(settings_.manifest.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  if (manifest < 0) return false;
  std::ignore = write(manifest, path.c_str(), path.size() + 1);
  ::close(manifest);
  return true;
}

void Output::close(const trace::Process& process) {
  writer_.reset();
  if (settings_.quiet || is_in_manifest_) return;
  const auto relative = path_.lexically_proximate(settings_.start_folder);
  const bool may_have_died_of_it = process.failures && process.exit_status != 0;
  const bool is_explained = may_have_died_of_it && print_verdict(path_);
  std::string message =
      may_have_died_of_it && !is_explained ? "the job ran out of GPU memory. " : "recorded. ";
  if (process.dropped_events) message += fmt::format("{} events were dropped. ", process.dropped_events);
  say({message, "Next: gpumemtrace summary ", as_word(*relative.begin() == ".." ? path_ : relative)});
}

void Output::forget_in_child() noexcept {
  if (writer_) writer_->forget_in_child();
}

}  // namespace gpumemtrace::recorder
