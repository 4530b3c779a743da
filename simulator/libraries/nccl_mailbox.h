// How the ranks of one communicator send each other messages: a file for each, beside the run's ledger.
// Sending never waits, and one rank's messages to another arrive in order.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <tuple>

namespace simulator {

// Its text says why the ranks cannot go on together.
struct ExchangeError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Each has an order of its own.
enum class Channel { kCollective, kPointToPoint };

class Mailbox {
 public:
  // For a new communicator, whose ranks all open it. Empty if they have no files in common.
  static std::string new_address(size_t longest);

  Mailbox(const std::string& address, int rank);

  // Of the communicator that is split off for this color. Every rank calls it once for each split.
  std::string address_after_split(int color);

  // `call` describes the operation, and both sides must agree on it.
  void send(Channel channel, int to, const std::string& call, std::string_view data);
  // Throws if the sender has ended, stays silent for too long, or made another call.
  std::string receive(Channel channel, int from, const std::string& call);

  // Ends a wait on another thread.
  void close() { is_closed_ = true; }

 private:
  std::string next_path(Channel channel, int from, int to, bool is_sending);
  std::string await(const std::string& path, int from, const std::string& call);
  bool has_ended(int rank) const;

  const std::string address_, prefix_;
  const int rank_;
  std::atomic<bool> is_closed_ = false;
  std::atomic<int> splits_ = 0;
  std::mutex mutex_;
  std::map<std::tuple<Channel, int, bool>, size_t> counts_;  // by peer and direction
};

}  // namespace simulator
