// Device memory is host memory at the same address, and no stream is ever behind. So pieces are copied
// directly, and a call returns once it has what it receives.
#include "simulator/libraries/nccl_transfer.h"

#include <cstring>
#include <utility>

#include "simulator/common/message.h"
#include "simulator/machine/settings.h"

namespace simulator {
namespace {

thread_local int open_groups = 0;
thread_local std::vector<Transfer> grouped;
thread_local char failure[512];

size_t piece_size(const Transfer& transfer) { return transfer.count * element_size(transfer.type); }

bool includes(int ranks, int rank) { return ranks == kEveryRank || ranks == rank; }

// A rank that sends to itself makes two calls, and each lacks the other's buffer.
bool sends(const Transfer& transfer) {
  return transfer.input && includes(transfer.sender, transfer.member.rank);
}
bool receives(const Transfer& transfer) {
  return transfer.output && includes(transfer.receiver, transfer.member.rank);
}

bool has_slots(const Transfer& transfer) { return transfer.sender == kEveryRank && !transfer.reduction; }

// All ranks come to the same answer. Whole numbers, which carry masks, tokens and pickled objects, may be as
// many as all the floats that a host's ranks can gather.
bool is_small(const Transfer& transfer) {
  const size_t size = piece_size(transfer), limit = settings().copy_limit;
  const size_t output = has_slots(transfer) ? size * transfer.member.size : size;
  return output <= limit * kMaxDevices && (size <= limit || is_whole(transfer.type));
}

Channel channel_of(const Transfer& transfer) {
  const bool is_pair = transfer.sender != kEveryRank && transfer.receiver != kEveryRank;
  return is_pair ? Channel::kPointToPoint : Channel::kCollective;
}

std::string description(const Transfer& transfer) {
  return std::string(transfer.name) + " of " + std::to_string(piece_size(transfer)) + " bytes";
}

std::string piece_for(const Transfer& transfer, int rank) {
  const size_t size = piece_size(transfer);
  std::string piece(static_cast<const char*>(transfer.input) + (transfer.is_dealt ? rank * size : 0), size);
  if (transfer.factor.empty()) return piece;
  std::string factors;
  while (factors.size() < size) factors += transfer.factor;
  return reduce({piece, factors}, 1, transfer.type, kProduct);
}

// Each piece stands for `copies` senders.
void deliver(const Transfer& transfer, std::vector<std::string> pieces, int copies) {
  if (transfer.reduction)
    pieces = {reduce(pieces, std::exchange(copies, 1), transfer.type, *transfer.reduction)};
  char* slot = static_cast<char*>(transfer.output);
  for (const std::string& piece : pieces) {
    for (int copy = 0; copy < copies; ++copy) slot += piece.copy(slot, piece.size());
  }
}

void send_pieces(const Transfer& transfer) {
  for (int rank = 0; rank < transfer.member.size; ++rank) {
    if (!includes(transfer.receiver, rank)) continue;
    transfer.member.mailbox->send(channel_of(transfer), rank, description(transfer),
                                  piece_for(transfer, rank));
  }
}

void receive_pieces(const Transfer& transfer) {
  std::vector<std::string> pieces;
  for (int rank = 0; rank < transfer.member.size; ++rank) {
    if (includes(transfer.sender, rank))
      pieces.push_back(transfer.member.mailbox->receive(channel_of(transfer), rank, description(transfer)));
  }
  deliver(transfer, std::move(pieces), 1);
}

// Gathers and exchanges are often written as a group of broadcasts, or of sends and receives. What one other
// rank sends is then like a piece that this rank sends in the group, best of all to itself.
const Transfer* own_counterpart(const Transfer& transfer, const std::vector<Transfer>& group) {
  if (sends(transfer)) return &transfer;
  const Transfer* found = nullptr;
  for (const Transfer& other : group) {
    const bool is_alike = std::string_view(other.name) == transfer.name && other.type == transfer.type &&
                          other.count == transfer.count && other.member.size == transfer.member.size;
    if (is_alike && sends(other) && (!found || other.receiver == other.member.rank)) found = &other;
  }
  return found;
}

void imagine_pieces(const Transfer& transfer, const std::vector<Transfer>& group) {
  const int senders = transfer.sender == kEveryRank ? transfer.member.size : 1;
  if (const Transfer* own = own_counterpart(transfer, group))
    deliver(transfer, {piece_for(*own, transfer.member.rank)}, senders);
}

// All is sent before anything is awaited, since the ranks may list a group in different orders, and one
// thread may drive several of them.
int carry_out(const std::vector<Transfer>& group) try {
  for (const Transfer& transfer : group) {
    if (transfer.member.mailbox && sends(transfer)) send_pieces(transfer);
  }
  int status = 0;
  for (const Transfer& transfer : group) {
    if (receives(transfer))
      transfer.member.mailbox ? receive_pieces(transfer) : imagine_pieces(transfer, group);
    if (transfer.then && status == 0) status = transfer.then();
  }
  return status;
} catch (const ExchangeError& error) {
  return fail(kRemoteError, error.what());
}

}  // namespace

int start(Transfer transfer) {
  if (element_size(transfer.type) == 0) return fail(kInvalidArgument, "NCCL was given an unknown type");
  if (transfer.count == 0 || !(transfer.then || is_small(transfer))) return 0;
  open_group();
  grouped.push_back(std::move(transfer));
  return close_group();
}

void open_group() { ++open_groups; }

int close_group() {
  if (open_groups > 0) --open_groups;
  return open_groups > 0 ? 0 : carry_out(std::exchange(grouped, {}));
}

int fail(int status, const char* reason) {
  COMPLAIN("%s", reason);
  snprintf(failure, sizeof failure, "%s", reason);
  return status;
}

const char* last_failure() { return failure; }

}  // namespace simulator
