#include "preload/recorder/output.h"

#include <fmt/format.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>

#include "preload/recorder/last_words.h"
#include "preload/recorder/source_lines.h"

namespace gpumemtrace::recorder {

void say(std::string_view message, std::string_view more) noexcept {
  const auto part = [](std::string_view text) { return iovec{const_cast<char*>(text.data()), text.size()}; };
  const std::array parts{part("gpumemtrace: "), part(message), part(more), part("\n")};
  std::ignore = writev(STDERR_FILENO, parts.data(), parts.size());
}

template <class Work>
void Output::with_writer(Work work) {
  try {
    work(writer_ ? *writer_ : create());
  } catch (const std::exception& error) {
    writer_.reset();
    throw trace::Error(fmt::format("cannot write {}: {}", path_.string(), error.what()));
  }
}

void Output::stage(trace::Rows& changes) {
  staged_process_ = changes.process;
  if (path_.empty()) {
    committed_process_ = changes.process;
    committed_process_.phase = committed_process_.failures = 0;
    path_ = settings_.trace_path(changes.process);
    changes.variables = settings_.memory_variables;
  }
  for (const trace::Notice& notice : changes.notices) say(notice.text);
  add_source_lines(changes.frames, settings_.start_folder);
  versions_.add_to(changes);
  with_writer([&](trace::Writer& writer) {
    writer.stage(changes);
    staged_bytes_ = writer.trim_to(comfortable_bytes());
  });
}

void Output::commit() {
  constexpr int64_t kRoomForLastNotice = 32 << 10;
  const bool fits = staged_bytes_ + kRoomForLastNotice <= settings_.max_size;
  with_writer([&](trace::Writer& writer) { fits ? writer.commit() : give_up(writer); });
  committed_process_ = staged_process_;
}

// The trace stays as it was at the last commit, and says why it ends there.
void Output::give_up(trace::Writer& writer) {
  const std::string cause = fmt::format(
      "the job's stacks and totals alone need more than --max-size, {} bytes", settings_.max_size);
  writer.roll_back();
  trace::Rows last;
  last.process = committed_process_;
  last.process.exited = false;
  last.process.outgrew_limit = true;
  last.notices.push_back({0, "recording stopped before the job did: " + cause});
  writer.commit(last);
  throw trace::Error(cause);
}

trace::Writer& Output::create() {
  trace::Writer& writer = writer_.emplace(path_);
  path_ = writer.path();
  // Never created here: a rank on another host inherits the variable but not the file.
  if (const int manifest = open(settings_.manifest.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC); manifest >= 0) {
    std::ignore = write(manifest, path_.c_str(), path_.native().size() + 1);
    ::close(manifest);
    is_in_manifest_ = true;
  }
  return writer;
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
  say(message + "Next: gpumemtrace summary " + (*relative.begin() == ".." ? path_ : relative).string());
}

void Output::forget_in_child() noexcept {
  if (writer_) writer_->forget_in_child();
}

}  // namespace gpumemtrace::recorder
