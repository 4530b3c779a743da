// Reads the calling thread's Python frames without the GIL.
//
// That is safe because only a thread itself changes its frames, and they keep their code objects alive. The
// interpreter's functions that are called here only read, and touch no reference count. Shutdown is the
// exception, so frames are to be read inside `FrameReader::read`.
#pragma once
#include <span>

#include "preload/cpython/layouts.h"
#include "preload/stacks/stack_tree.h"
#include "preload/system/outer_frames.h"

namespace gpumemtrace::stacks {

struct RunningFrame {
  RawFrame raw;  // without code, if tracebacks leave it out
  const void* frame;
  uint64_t code_word, position_word;  // as they lie in the frame
};

struct RunningFrames {
  std::vector<RunningFrame> outer_first;
  uint32_t deaths = 0;  // of code objects, when it was listed
};

struct Fingerprint {
  uint64_t stack;
  uint64_t frames;  // also changes with the frames' addresses
};

class PythonFrames {
 public:
  // Finds the process's interpreter. There must be only one object of this class, and it must never die.
  PythonFrames();

  // Whether that search has been made, in vain.
  static bool found_no_interpreter() { return found_no_interpreter_; }

  const std::optional<std::string>& version() const { return version_; }
  const cpython::PythonLayout& layout() const { return layout_; }
  bool is_readable() const { return is_readable_; }
  const void* address_in_interpreter() const { return reinterpret_cast<void*>(this_thread_); }
  bool is_shutting_down() const { return is_finalizing_ && is_finalizing_(); }

  // Fills `out` from the innermost frame outwards, and returns how many there are.
  size_t walk(const OuterFrames& outer, std::span<RawFrame> out) const;
  // Brings `listed` up to date, and returns how many of its outermost frames have not moved. If there are
  // very many frames it does neither.
  std::optional<size_t> list_running(const OuterFrames& outer, RunningFrames& listed) const;

  // A 64-bit hash of `seed` and the whole stack. It reads only the frames, and not their code objects, and
  // changes when one that `walk` has met dies.
  Fingerprint fingerprint(uint32_t seed, const OuterFrames& outer) const;

  // Makes `outer` the frames that are running now. Returns what it must be set to before any of them goes on.
  OuterFrames enter_call(OuterFrames& outer) const;
  // For a thread whose state outlasts its frames. Nothing if it has some now.
  OuterFrames outside_all_frames() const;

  // The frame must still be on this thread's stack.
  NamedFrame name(const RawFrame& raw) const;

 private:
  struct Hashed {
    uint64_t hash, addresses;
    const void* end;
  };
  const void* thread_state(const OuterFrames& outer) const;
  Hashed hash_from(const void* frame, const OuterFrames& outer) const;
  std::optional<RawFrame> read(const void* frame) const;
  std::string text(const void* string) const;

  static inline constinit std::atomic<bool> found_no_interpreter_{false};
  // A fingerprint needs only the first four, which lie together.
  bool is_readable_ = false;
  int (*is_finalizing_)() = nullptr;
  void* (*this_thread_)() = nullptr;
  cpython::PythonLayout layout_{};
  std::optional<std::string> version_;
  void* code_type_ = nullptr;
  const void* (*older_thread_)(const void*) = nullptr;
  int (*line_of_)(const void* code, int offset) = nullptr;
  int (*location_of_)(const void* code, int offset, int* line, int* column, int* end_line,
                      int* end_column) = nullptr;
  ssize_t (*length_of_)(const void* string) = nullptr;
  uint32_t (*character_of_)(const void* string, ssize_t index) = nullptr;
};

}  // namespace gpumemtrace::stacks
