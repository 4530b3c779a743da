#include "analyzer/command/doctor/probe_runner.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "analyzer/command/doctor/probes.h"

namespace gpumemtrace::analyzer::doctor {
namespace {

namespace fs = std::filesystem;

std::string own_path() { return fs::read_symlink("/proc/self/exe"); }

// In a process group of its own, so that all that it starts can be stopped with it. Returns errno.
int spawn(pid_t& child, ProbeRunner::Command& command, const fs::path& folder, const sigset_t& mask) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, (folder / "out").c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, (folder / "err").c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawnp(&child, words[0], &files, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

// The line that names a Python exception, which may go on for several; or else the last.
std::string last_complaint(const fs::path& path) {
  std::ifstream file(path);
  std::string complaint;
  bool in_traceback = false;
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line[0] == ' ') continue;
    complaint = line.substr(0, 300);
    if (in_traceback) break;
    in_traceback = line.starts_with("Traceback ");
  }
  return complaint;
}

std::string trouble_of(int status, const std::string& complaint) {
  if (status == 0) return {};
  if (WIFSIGNALED(status)) return fmt::format("it crashed ({})", strsignal(WTERMSIG(status)));
  return complaint.empty() ? fmt::format("it ended with status {}", WEXITSTATUS(status)) : complaint;
}

}  // namespace

ProbeRunner::ProbeRunner(std::chrono::seconds limit)
    : limit_(limit), folder_(std::make_unique<TemporaryFolder>()) {
  sigemptyset(&awaited_);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE}) sigaddset(&awaited_, number);
  signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &awaited_, &blocked_before_);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  for (const char* name : {"TMPDIR", "CUDA_CACHE_PATH", "GPUMEMTRACE_OUTPUT"})
    setenv(name, folder_->path().c_str(), 1);
  setenv("PYTHONDONTWRITEBYTECODE", "1", 1);
}

ProbeRunner::~ProbeRunner() {
  folder_.reset();
  sigprocmask(SIG_SETMASK, &blocked_before_, nullptr);
}

ProbeRunner::Command ProbeRunner::own_probe(const char* name) { return {own_path(), "probe", name}; }

ProbeRunner::Command ProbeRunner::script(const std::string& python, const char* text) const {
  const fs::path path = folder_->path() / "probe.py";
  std::ofstream(path) << text;
  return {python, path};
}

// A process that hangs in the driver may not even die, so a stopped one is not waited for.
std::optional<int> ProbeRunner::wait_for(pid_t child) const {
  const auto deadline = std::chrono::steady_clock::now() + limit_;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    const timespec a_while{.tv_sec = 0, .tv_nsec = 100'000'000};
    const int number = sigtimedwait(&awaited_, nullptr, &a_while);
    const bool is_interrupted = number > 0 && number != SIGCHLD;
    if (!is_interrupted && std::chrono::steady_clock::now() < deadline) continue;
    kill(-child, SIGKILL);
    if (is_interrupted) throw Interrupted(number);
    return std::nullopt;
  }
  return status;
}

Answer ProbeRunner::ask(Command command) {
  Answer answer;
  pid_t child = 0;
  if (const int error = spawn(child, command, folder_->path(), blocked_before_)) {
    answer.trouble = fmt::format("cannot run {}: {}", command[0], strerror(error));
    return answer;
  }
  const auto status = wait_for(child);
  std::ifstream out(folder_->path() / "out");
  for (std::string line; std::getline(out, line);) {
    const size_t space = line.find(' ', kFindingMark.size());
    if (line.starts_with(kFindingMark) && space != std::string::npos)
      answer.found.emplace(line.substr(kFindingMark.size(), space - kFindingMark.size()),
                           line.substr(space + 1));
  }
  answer.timed_out = !status;
  answer.trouble = !status               ? fmt::format("no answer within {} s", limit_.count())
                   : answer.has("error") ? answer["error"]
                                         : trouble_of(*status, last_complaint(folder_->path() / "err"));
  return answer;
}

Answer ProbeRunner::record(const Command& command) {
  const fs::path path = folder_->path() / fmt::format("trace{}.db", ++recordings_);
  Command recorded{own_path(), "run", "-o", path, "--"};
  recorded.insert(recorded.end(), command.begin(), command.end());
  Answer answer = ask(recorded);
  try {
    if (answer.trouble.empty() && fs::exists(path)) answer.trace = trace::read(path);
  } catch (const trace::Error& error) {
    answer.trouble = error.what();
  }
  return answer;
}

}  // namespace gpumemtrace::analyzer::doctor
