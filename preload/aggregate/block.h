// A live block of memory, as the ledger keeps it.
#pragma once
#include <cstdint>
#include <typeinfo>

#include "trace/layer.h"

namespace gpumemtrace::aggregate {

// Of the model or optimizer that a block is part of.
enum class Use : uint8_t { kNone, kNotYet, kNow, kOver };

struct Block {
  int64_t site = 0, bytes = 0, born_ns = 0;
  int64_t number = 0;            // among the process's allocations
  const void* module = nullptr;  // that owns it, or whose call made it or its node; only ever compared
  union {
    uint64_t owner = 0;          // the pool or the context of a block of the driver's
    const std::type_info* node;  // that made a tensor in backward
  };
  uint32_t passes = 0, backwards = 0;  // the job's, when it was made
  uint32_t label = 0;                  // what an inventory found it to be; 0 if none has seen it
  uint32_t references = 1, thread = 0;
  trace::Backing backing = trace::Backing::kPlain;
  Use use = Use::kNone;
  bool is_activation : 1 = false;  // made by a pass, which it is not expected to outlive
  bool no_grad : 1 = false;
  bool is_workspace : 1 = false;

  bool is_live() const { return site != 0; }
};

}  // namespace gpumemtrace::aggregate
