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

void Output::commit(trace::Rows& changes) {
  if (path_.empty()) {
    path_ = settings_.trace_path(changes.process);
    changes.variables = settings_.memory_variables;
  }
  for (const trace::Notice& notice : changes.notices) say(notice.text);
  add_source_lines(changes.frames, settings_.start_folder);
  versions_.add_to(changes);
  try {
    (writer_ ? *writer_ : create()).commit(changes);
  } catch (const std::exception& error) {
    writer_.reset();
    throw trace::Error(fmt::format("cannot write {}: {}", path_.string(), error.what()));
  }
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
