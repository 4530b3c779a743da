// Every collective, send and receive of NCCL's is a transfer of equal pieces between ranks.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "simulator/libraries/nccl_arithmetic.h"
#include "simulator/libraries/nccl_mailbox.h"

namespace simulator {

// ncclResult_t
constexpr int kCudaFailed = 1, kInvalidArgument = 4, kRemoteError = 6;

// A rank's place in a communicator.
struct Member {
  int size, rank;
  // Without one, the other ranks do not run here, and are taken to send what this one does.
  std::shared_ptr<Mailbox> mailbox;
};

constexpr int kEveryRank = -1;

struct Transfer {
  const char* name;
  Member member;
  const void* input;
  void* output;  // with a piece from each sender, unless they are reduced
  size_t count;  // of a piece's elements
  int type;
  int sender = kEveryRank, receiver = kEveryRank;
  bool is_dealt = false;  // the input has a piece for each receiver
  std::optional<Operator> reduction{};
  std::string factor{};         // an element by which this rank's piece is multiplied, if any
  std::function<int()> then{};  // for a transfer of NCCL's own, which is never skipped
};

// Carries it out, at once or as the thread's outermost group ends. One that is too large does nothing.
int start(Transfer transfer);

void open_group();
int close_group();

// Prints the reason, and keeps it for ncclGetLastError.
int fail(int status, const char* reason);
const char* last_failure();

}  // namespace simulator
