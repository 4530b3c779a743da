// What following loops needs to know of each code object and of Python's iterators. It needs no GIL.
#pragma once
#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "preload/loops/code_loops.h"
#include "preload/stacks/python_frames.h"
#include "preload/system/hot_path.h"

namespace gpumemtrace::loops {

struct Code : CodeLoops {
  bool is_decoded = false, is_users = false, is_module = false, is_del = false;
  // The node that names each loop's statement and, last, the function. Made when it is first needed.
  mutable std::vector<std::atomic<trace::StackId>> statements;
};

struct Iterator {
  const void* object = nullptr;
  std::optional<int64_t> index{};  // rises by one with each item, where the type shows it
};

class CodeCache {
 public:
  CodeCache(const stacks::PythonFrames& python, stacks::StackTree& tree);

  bool is_usable() const { return stack_effect_ && cpython::knows_opcodes(); }

  // The frames of all these must be running on this thread.
  RARE std::shared_ptr<const Code> code_of(const stacks::RawFrame& raw);
  // `loop` is kAbsent for the calls of the function.
  [[gnu::noinline]] trace::StackId statement_of(const stacks::RawFrame& raw, const Code& code, int loop);
  // Where the frame keeps the loop's iterator, or null if it has none.
  const uintptr_t* slot_of(const stacks::RunningFrame& frame, const CodeLoop& loop) const;
  Iterator iterator_in(const uintptr_t* slot, bool may_be_freed) const;
  // A generator, which also runs as it is closed, or `__del__`.
  bool may_be_finalizer(const stacks::RunningFrame& frame, const Code& code) const;
  uint64_t hash_variables(const stacks::RunningFrame& frame) const;

 private:
  struct IteratorType {
    const void* type = nullptr;
    int word = 0, sign = 1;  // which field after the header counts, and whether up or down
  };
  std::span<const uintptr_t> variables_of(const stacks::RunningFrame& frame) const;

  const stacks::PythonFrames& python_;
  stacks::StackTree& tree_;
  StackEffect* stack_effect_ = nullptr;
  int (*line_of_)(const void* code, int offset) = nullptr;
  std::vector<IteratorType> iterator_types_;
  std::mutex mutex_;
  std::map<std::pair<const void*, uint32_t>, std::shared_ptr<const Code>> codes_;
};

}  // namespace gpumemtrace::loops
