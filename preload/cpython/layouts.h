// Where each CPython keeps the few fields that have no accessor which is quick and safe without the GIL.
// Offsets are bytes on x86-64, from the headers of each version.
#pragma once
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

namespace gpumemtrace::cpython {

constexpr int kAbsent = -1;

struct PythonLayout {
  int minor;
  bool free_threaded;
  struct {
    int frame;  // the top frame, or the _PyCFrame that points to it
    int in_cframe;
  } thread;
  struct {
    int caller, code;
    int position;  // f_lasti before 3.11, then a pointer to the instruction
    int owner;
    int thread_local_copy;  // tlbc_index
  } frame;
  struct {
    int file, name;
    int bytecode;  // co_code_adaptive
    int first_traceable;
    int thread_local_copies;  // co_tlbc
  } code;
  struct {
    int globals, locals;      // of a frame: f_globals and localsplus
    int exceptions, context;  // of a thread: exc_info and context
  } variables;

  template <class T = const char*>
  static T read(const void* base, int offset) {
    T value;
    memcpy(static_cast<void*>(&value), static_cast<const char*>(base) + offset, sizeof value);
    return value;
  }

  const void* top_frame(const void* thread_state) const {
    const void* top = thread_state ? read(thread_state, thread.frame) : nullptr;
    return top && thread.in_cframe != kAbsent ? read(top, thread.in_cframe) : top;
  }

  static constexpr char kOwnedByGenerator = 1, kOwnedByInterpreter = 3;
  char owner_of(const void* any_frame) const {
    return frame.owner == kAbsent ? char{0} : read<char>(any_frame, frame.owner);
  }

  struct Position {
    const char* code;
    ptrdiff_t offset;  // in its bytecode
  };
  // Nothing for the frames that tracebacks leave out: the interpreter's own, and those that have not begun.
  // Their other fields may be unset.
  std::optional<Position> position_of(const void* any_frame, const void* code_type) const {
    constexpr uintptr_t kTagBits = 3;
    const char owner = owner_of(any_frame);
    if (owner >= kOwnedByInterpreter) return std::nullopt;
    const auto* running = reinterpret_cast<const char*>(read<uintptr_t>(any_frame, frame.code) & ~kTagBits);
    if (!running || read<void*>(running, type_of_object()) != code_type) return std::nullopt;
    if (code.bytecode == kAbsent)
      return Position{running, ptrdiff_t{read<int>(any_frame, frame.position)} * (minor == 10 ? 2 : 1)};
    const char* bytecode = running + code.bytecode;
    if (code.thread_local_copies != kAbsent)
      bytecode = read(read(running, code.thread_local_copies),
                      8 + 8 * read<int>(any_frame, frame.thread_local_copy));
    const ptrdiff_t offset = read(any_frame, frame.position) - bytecode;
    if (owner != kOwnedByGenerator && offset / 2 < read<int>(running, code.first_traceable))
      return std::nullopt;
    return Position{running, offset};
  }

  constexpr int type_of_object() const { return free_threaded ? 24 : 8; }
  constexpr int size_of_object() const { return type_of_object() + 8; }  // or its first field of any kind
  constexpr int dealloc_of_type() const { return free_threaded ? 64 : 48; }
};

constexpr std::array<PythonLayout, 9> kPythonLayouts{{
    {8,
     false,
     {24, kAbsent},
     {24, 32, 104, kAbsent, kAbsent},
     {104, 112, kAbsent, kAbsent, kAbsent},
     {48, 360, 144, 240}},
    {9,
     false,
     {24, kAbsent},
     {24, 32, 104, kAbsent, kAbsent},
     {104, 112, kAbsent, kAbsent, kAbsent},
     {48, 360, 144, 240}},
    {10,
     false,
     {24, kAbsent},
     {24, 32, 96, kAbsent, kAbsent},
     {104, 112, kAbsent, kAbsent, kAbsent},
     {48, 352, 144, 240}},
    {11, false, {56, 8}, {48, 32, 56, 69, kAbsent}, {112, 120, 184, 168, kAbsent}, {8, 72, 120, 224}},
    {12, false, {56, 0}, {8, 0, 56, 70, kAbsent}, {112, 120, 192, 176, kAbsent}, {24, 72, 104, 208}},
    {13, false, {72, kAbsent}, {8, 0, 56, 70, kAbsent}, {112, 120, 200, 184, kAbsent}, {24, 72, 120, 208}},
    {13, true, {72, kAbsent}, {8, 0, 56, 70, kAbsent}, {128, 136, 216, 200, kAbsent}, {24, 72, 120, 208}},
    {14, false, {72, kAbsent}, {8, 0, 56, 74, kAbsent}, {112, 120, 208, 192, kAbsent}, {24, 80, 120, 208}},
    {14, true, {72, kAbsent}, {8, 0, 56, 78, 72}, {128, 136, 232, 208, 224}, {24, 80, 120, 208}},
}};

}  // namespace gpumemtrace::cpython
