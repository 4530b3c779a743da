// What a hook tells the recorder: one fixed-size value, which owns nothing.
#pragma once
#include <cstdint>
#include <typeinfo>

#include "trace/layer.h"
#include "trace/phase.h"

namespace gpumemtrace::trace {

// A node of the tree of stacks. Parents have smaller ids than their children.
using StackId = uint32_t;
constexpr StackId kNoStack = 0;

enum class Action : uint8_t {
  kAllocate,
  kFree,         // for a handle, drops one reference
  kRetain,       // adds a reference to the handle in `address`
  kMap,          // maps a handle at `address`, which keeps it alive
  kUnmap,        // ends every mapping in `bytes` from `address`
  kResize,       // measured memory grew by `bytes`, or shrank; `address` is the handle that it is for, or 0
  kContextEnd,   // frees what belongs to the context in `detail`
  kRefusal,      // the driver had no room; callers often recover
  kOutOfMemory,  // PyTorch gave up
  kWorkspace,    // the tensor at `address` was handed to cuBLAS as scratch space
  kMark,         // changes nothing, but is committed like any event
  kEnter,        // a call of `entry` begins; for a model, `address` is the module
  kReturn,       // the thread's innermost such call ends
  kRaise,        // likewise, by an exception
  kBackward,     // a backward pass begins
  kLoopBegins,   // within those that are open; `address` is its key, `stack` its statement, `detail` its kind
  kLoopsGoOn,  // only the outermost `detail` loops are still open, and the last has begun `bytes` iterations
};

// Equal numbers name different blocks in different spaces: a segment's first tensor has its address.
enum class Space : uint8_t { kTensor, kDevice, kHost, kHandle, kArray, kMeasured };

struct Event {
  Action action = Action::kAllocate;
  Space space = Space::kTensor;
  int8_t device = 0;
  Backing backing = Backing::kPlain;
  bool in_cache : 1 = false;     // PyTorch's allocator made this driver call
  bool at_teardown : 1 = false;  // the interpreter is shutting down
  bool in_backward : 1 = false;  // on an autograd thread, which works for `thread`
  bool no_grad : 1 = false;
  bool in_node : 1 = false;  // in backward, and in no module: it has a `node`
  uint32_t thread : 27 = 0;
  StackId stack = kNoStack;
  StackId native_stack = kNoStack;
  int64_t time_ns = 0;
  uint64_t address = 0;
  int64_t bytes = 0;
  // For a tensor, PyTorch's reserved bytes on the device and a node's number; for kMap, the handle; for the
  // driver's other memory, the pool or the context that it belongs to.
  uint64_t detail = 0;
  union {
    const char* api = nullptr;   // the CUDA call that the job made; a literal
    const void* module;          // for a tensor, the innermost nn.Module being called
    const std::type_info* node;  // of the autograd graph
    const EntryPoint* entry;
  };
};
static_assert(sizeof(Event) == 56, "an event and its sequence number fill one cache line");

// Whether the job asked for memory, with or without success.
constexpr bool is_request(const Event& event) {
  return event.action == Action::kAllocate || event.action == Action::kRefusal ||
         event.action == Action::kOutOfMemory || (event.action == Action::kResize && event.bytes > 0);
}

constexpr bool is_release(const Event& event) {
  return event.action == Action::kFree || event.action == Action::kUnmap ||
         event.action == Action::kContextEnd || (event.action == Action::kResize && event.bytes < 0);
}

constexpr bool is_memory(const Event& event) { return event.action <= Action::kOutOfMemory; }

constexpr int kNodeNumberBits = 20, kNodeNumberShift = 64 - kNodeNumberBits;
constexpr int64_t reserved_bytes(const Event& event) {
  return static_cast<int64_t>(event.detail << kNodeNumberBits >> kNodeNumberBits);
}
// The low bits of the node's that is running or, in a forward pass, of the first that the module has made
// since it began or went on.
constexpr uint64_t node_number(const Event& event) { return event.detail >> kNodeNumberShift; }
constexpr const void* running_module(const Event& event) { return event.in_node ? nullptr : event.module; }

constexpr Layer layer_of(const Event& event) {
  if (event.space == Space::kTensor) return Layer::kTensor;
  if (event.backing == Backing::kImported) return Layer::kImported;
  if (event.backing == Backing::kContext || event.backing == Backing::kCode) return Layer::kProcess;
  return event.device == kHost ? Layer::kPinned : Layer::kDriver;
}

}  // namespace gpumemtrace::trace
