// NCCL's collectives, sends and receives, each put as a transfer.
#include <algorithm>

#include "simulator/common/api.h"
#include "simulator/libraries/nccl_communicator.h"

using namespace simulator;

namespace {

int start_reducing(Transfer transfer, int how, const Communicator& communicator) {
  const int own = how - kOperatorCount;
  if (how < 0 || own >= std::ssize(communicator.factors) ||
      (own >= 0 && communicator.factors[own].size() != element_size(transfer.type)))
    return fail(kInvalidArgument, "NCCL was given an unknown reduction");
  transfer.reduction = own < 0 ? static_cast<Operator>(how) : kSum;
  if (own >= 0) transfer.factor = communicator.factors[own];
  return start(std::move(transfer));
}

int check_rank(int rank, const Communicator* group) {
  if (rank >= 0 && rank < group->member.size) return 0;
  return fail(kInvalidArgument, "NCCL was given a rank that is not in the communicator");
}

}  // namespace

EXPORT int ncclGroupStart() {
  open_group();
  return 0;
}

EXPORT int ncclGroupEnd() { return close_group(); }

EXPORT int ncclRedOpCreatePreMulSum(int* out, const char* factor, int type, int /*residence*/,
                                    Communicator* group) {
  auto slot = std::ranges::find(group->factors, "");
  if (slot == group->factors.end()) slot = group->factors.emplace(slot);
  slot->assign(factor, element_size(type));
  return succeed_with(out, kOperatorCount + (slot - group->factors.begin()));
}

EXPORT int ncclRedOpDestroy(int how, Communicator* group) {
  if (how < kOperatorCount || how - kOperatorCount >= std::ssize(group->factors)) return kInvalidArgument;
  group->factors[how - kOperatorCount].clear();
  return 0;
}

EXPORT int ncclAllReduce(const void* from, void* to, size_t count, int type, int how, Communicator* group) {
  return start_reducing({"an all-reduce", group->member, from, to, count, type}, how, *group);
}

EXPORT int ncclReduce(const void* from, void* to, size_t count, int type, int how, int root,
                      Communicator* group) {
  if (const int status = check_rank(root, group)) return status;
  return start_reducing({"a reduce", group->member, from, to, count, type, kEveryRank, root}, how, *group);
}

EXPORT int ncclReduceScatter(const void* from, void* to, size_t count, int type, int how,
                             Communicator* group) {
  return start_reducing(
      {"a reduce-scatter", group->member, from, to, count, type, kEveryRank, kEveryRank, true}, how, *group);
}

EXPORT int ncclBroadcast(const void* from, void* to, size_t count, int type, int root, Communicator* group) {
  if (const int status = check_rank(root, group)) return status;
  return start({"a broadcast", group->member, from, to, count, type, root});
}

EXPORT int ncclBcast(void* buffer, size_t count, int type, int root, Communicator* group) {
  return ncclBroadcast(buffer, buffer, count, type, root, group);
}

EXPORT int ncclAllGather(const void* from, void* to, size_t count, int type, Communicator* group) {
  return start({"an all-gather", group->member, from, to, count, type});
}

EXPORT int ncclAlltoAll(const void* from, void* to, size_t count, int type, Communicator* group) {
  return start({"an all-to-all", group->member, from, to, count, type, kEveryRank, kEveryRank, true});
}

EXPORT int ncclGather(const void* from, void* to, size_t count, int type, int root, Communicator* group) {
  if (const int status = check_rank(root, group)) return status;
  return start({"a gather", group->member, from, to, count, type, kEveryRank, root});
}

EXPORT int ncclScatter(const void* from, void* to, size_t count, int type, int root, Communicator* group) {
  if (const int status = check_rank(root, group)) return status;
  return start({"a scatter", group->member, from, to, count, type, root, kEveryRank, true});
}

EXPORT int ncclSend(const void* from, size_t count, int type, int peer, Communicator* group) {
  if (const int status = check_rank(peer, group)) return status;
  return start({"a transfer", group->member, from, nullptr, count, type, group->member.rank, peer});
}

EXPORT int ncclRecv(void* to, size_t count, int type, int peer, Communicator* group) {
  if (const int status = check_rank(peer, group)) return status;
  return start({"a transfer", group->member, nullptr, to, count, type, peer, group->member.rank});
}

// Later releases of NCCL have forms with one more argument, and PyTorch calls them if it was built with one.
ALIAS(ncclAllReduceConfig, ncclAllReduce);
ALIAS(ncclReduceConfig, ncclReduce);
ALIAS(ncclBroadcastConfig, ncclBroadcast);
ALIAS(ncclReduceScatterConfig, ncclReduceScatter);
ALIAS(ncclAllGatherConfig, ncclAllGather);
ALIAS(ncclAlltoAllConfig, ncclAlltoAll);
ALIAS(ncclGatherConfig, ncclGather);
ALIAS(ncclScatterConfig, ncclScatter);
