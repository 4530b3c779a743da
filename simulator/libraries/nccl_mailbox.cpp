// Files are reached by system calls. The C library's functions would redirect a message with the checkpoint
// that the job may be saving.
#include "simulator/libraries/nccl_mailbox.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <optional>
#include <thread>
#include <utility>

#include "simulator/common/message.h"

namespace simulator {
namespace {

using namespace std::chrono_literals;
using std::to_string;

constexpr auto kNoticeAfter = 30s;
constexpr std::chrono::microseconds kShortestPause = 20us, kLongestPause = 5ms;

std::string variable(const char* name) {
  const char* value = getenv(name);
  return value ? value : "";
}

// By default as long as PyTorch waits for NCCL.
std::chrono::seconds timeout() {
  const auto seconds = strtol(variable("GPUMEMTRACE_SIM_NCCL_SECONDS").c_str(), nullptr, 10);
  return seconds > 0 ? std::chrono::seconds(seconds) : 10min;
}

// It appears whole or not at all.
void write_file(const std::string& path, std::string_view text) {
  const std::string draft = path + ".part";
  const auto file = static_cast<int>(
      syscall(SYS_openat, AT_FDCWD, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  for (ssize_t count = 0; file >= 0 && count >= 0 && !text.empty();) {
    count = TEMP_FAILURE_RETRY(write(file, text.data(), text.size()));
    text.remove_prefix(std::max<ssize_t>(count, 0));
  }
  const bool is_written = file >= 0 && close(file) == 0 && text.empty();
  if (!is_written || syscall(SYS_renameat, AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str()) != 0)
    throw ExchangeError("cannot write " + path + ": " + strerror(errno));
}

std::optional<std::string> read_file(const std::string& path) {
  const auto file = static_cast<int>(syscall(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file < 0 && (errno == ENOENT || errno == ESRCH)) return std::nullopt;
  if (file < 0) throw ExchangeError("cannot read " + path + ": " + strerror(errno));
  std::string text;
  char block[16384];
  for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(read(file, block, sizeof block))) > 0;)
    text.append(block, count);
  close(file);
  return text;
}

std::string prefix_of(const std::string& address) {
  return address.starts_with('/') ? address : variable("GPUMEMTRACE_SIM_LEDGER") + address;
}

}  // namespace

std::string Mailbox::new_address(size_t longest) {
  const std::string ledger = variable("GPUMEMTRACE_SIM_LEDGER"), on_host = variable("LOCAL_WORLD_SIZE");
  const bool spans_hosts = !on_host.empty() && strtol(on_host.c_str(), nullptr, 10) <
                                                   strtol(variable("WORLD_SIZE").c_str(), nullptr, 10);
  if (ledger.empty() || spans_hosts || !variable("GPUMEMTRACE_SIM_RANK").empty()) return "";
  static std::atomic<int> serial;
  const std::string name =
      ".nccl-" + to_string(getpid()) + '-' + to_string(time(nullptr)) + '-' + to_string(++serial);
  // With the whole path, ranks that separate commands started find each other too.
  return ledger.starts_with('/') && ledger.size() + name.size() <= longest ? ledger + name : name;
}

Mailbox::Mailbox(const std::string& address, int rank)
    : address_(address), prefix_(prefix_of(address)), rank_(rank) {
  write_file(prefix_ + ".pid-" + to_string(rank), to_string(getpid()));
}

std::string Mailbox::address_after_split(int color) {
  return address_ + '_' + to_string(splits_++) + '-' + to_string(color);
}

void Mailbox::send(Channel channel, int to, const std::string& call, std::string_view data) {
  write_file(next_path(channel, rank_, to, true), (call + '\n').append(data));
}

std::string Mailbox::receive(Channel channel, int from, const std::string& call) {
  const std::string path = next_path(channel, from, rank_, false);
  std::string message = await(path, from, call);
  syscall(SYS_unlinkat, AT_FDCWD, path.c_str(), 0);
  const std::string other = message.substr(0, message.find('\n'));
  if (other != call) {
    throw ExchangeError("rank " + to_string(rank_) + " of a group is in " + call + ", and rank " +
                        to_string(from) + " in " + other);
  }
  return message.erase(0, call.size() + 1);
}

std::string Mailbox::next_path(Channel channel, int from, int to, bool is_sending) {
  const std::lock_guard guard(mutex_);
  const size_t number = counts_[{channel, is_sending ? to : from, is_sending}]++;
  return prefix_ + (channel == Channel::kCollective ? ".all-" : ".one-") + to_string(from) + '-' +
         to_string(to) + '-' + to_string(number);
}

std::string Mailbox::await(const std::string& path, int from, const std::string& call) {
  const auto start = std::chrono::steady_clock::now();
  const auto situation = [&] {
    return "rank " + to_string(rank_) + " of a group waits in " + call + " for rank " + to_string(from);
  };
  bool has_told = false;
  for (auto pause = kShortestPause;; pause = std::min(2 * pause, kLongestPause)) {
    // Asked first, since a rank may send and then end.
    const bool is_gone = pause == kLongestPause && has_ended(from);
    if (auto message = read_file(path)) return std::move(*message);
    if (is_gone) throw ExchangeError(situation() + ", which has ended");
    if (is_closed_) throw ExchangeError(situation() + ", and its communicator was destroyed");
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > timeout()) {
      throw ExchangeError(situation() + ", and gives up after " + to_string(timeout().count()) +
                          " s; GPUMEMTRACE_SIM_NCCL_SECONDS sets how long");
    }
    if (waited > kNoticeAfter && !std::exchange(has_told, true)) COMPLAIN("%s", situation().c_str());
    std::this_thread::sleep_for(pause);
  }
}

bool Mailbox::has_ended(int rank) const {
  const auto pid = read_file(prefix_ + ".pid-" + to_string(rank));
  // It is yet to come, unless all files have gone with the run that they belonged to.
  if (!pid) return !read_file(prefix_ + ".pid-" + to_string(rank_));
  const auto status = read_file("/proc/" + *pid + "/stat");
  return !status || status->compare(status->rfind(')') + 1, 2, " Z") == 0;
}

}  // namespace simulator
