#include "preload/stacks/python_frames.h"

#include <atomic>
#include <bit>
#include <cstring>
#include <utility>

#include "preload/stacks/cells.h"
#include "preload/stacks/python_shutdown.h"
#include "preload/stacks/running_lines.h"
#include "preload/system/utf8.h"

namespace gpumemtrace::stacks {
namespace {

template <class T = const char*>
T field(const void* object, int offset) {
  return cpython::PythonLayout::read<T>(object, offset);
}

// A new code object often takes the address of a dead one, and its strings the addresses of that one's. So
// deaths are counted, in the type's destructor: the one way that needs no GIL and serves every version.
using Destructor = void (*)(void*);
Destructor code_destructor;
struct Addresses {
  std::atomic<uint32_t> deaths;
  std::atomic<bool> was_walked;
};
std::array<Addresses, 1 << 14> code_addresses;
std::atomic<uint32_t> deaths_of_walked;

Addresses& addresses_like(const void* code) {
  return code_addresses[(reinterpret_cast<uintptr_t>(code) * 0x9e3779b97f4a7c15) >> 50];
}

void count_death(void* code) {
  FrameReader::wait_if_shutting_down();
  ++addresses_like(code).deaths;
  if (addresses_like(code).was_walked.exchange(false)) ++deaths_of_walked;
  code_destructor(code);
}

uint32_t generation_of(const void* code) {
  Addresses& like = addresses_like(code);
  if (!like.was_walked) like.was_walked = true;
  return like.deaths;
}

// Both halves of the product, so that every bit of the result depends on every bit of the words.
uint64_t mixed(uint64_t first, uint64_t second) {
  const __uint128_t product = __uint128_t{first ^ 0x9e3779b97f4a7c15} * (second ^ 0xc2b2ae3d27d4eb4f);
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

uint64_t chained(uint64_t hash, uint64_t word) { return std::rotl((hash ^ word) * 0x9e3779b97f4a7c15, 29); }

void watch_deaths(void* code_type, const cpython::PythonLayout& layout) {
  auto* slot = reinterpret_cast<Destructor*>(static_cast<char*>(code_type) + layout.dealloc_of_type());
  code_destructor = *slot;
  std::atomic_ref(*slot).store(count_death);
}

}  // namespace

PythonFrames::PythonFrames() {
  const auto python = cpython::PythonLibrary::find();
  found_no_interpreter_ = !python;
  if (!python) return;
  version_ = python->version();

  const auto bind = [&](auto& out, const char* name) { return python->bind(out, name); };
  bind(location_of_, "PyCode_Addr2Location");
  if (!python->bind_is_finalizing(is_finalizing_) || !bind(code_type_, "PyCode_Type") ||
      !bind(this_thread_, "PyGILState_GetThisThreadState") || !bind(line_of_, "PyCode_Addr2Line") ||
      !bind(older_thread_, "PyThreadState_Next") || !bind(length_of_, "PyUnicode_GetLength") ||
      !bind(character_of_, "PyUnicode_ReadChar")) {
    return;
  }
  const cpython::PythonLayout* layout = python->layout();
  if (!layout) return;
  layout_ = *layout;
  is_readable_ = true;
  FrameReader::guard_shutdown(*python);
  watch_deaths(code_type_, layout_);
  prepare_running_lines(*python, layout_);
}

const void* PythonFrames::thread_state(const OuterFrames& outer) const {
  // Shutting down frees the frames of threads that are still running.
  if (!is_readable() || is_finalizing_()) [[unlikely]]
    return nullptr;
  return outer.thread_state ? outer.thread_state : this_thread_();
}

// Where it ends is `outer`'s innermost frame, or null in a greenlet that runs outside those frames.
PythonFrames::Hashed PythonFrames::hash_from(const void* frame, const OuterFrames& outer) const {
  const auto offsets = layout_.frame;
  uint64_t hash = 0, addresses = 0;
  // An instruction in the code object itself tells which that is.
  if (layout_.code.bytecode != cpython::kAbsent && layout_.code.thread_local_copies == cpython::kAbsent)
      [[likely]] {
    for (; frame != outer.innermost && frame; frame = field(frame, offsets.caller)) {
      hash = chained(hash, field<uint64_t>(frame, offsets.position));
      addresses = chained(addresses, reinterpret_cast<uintptr_t>(frame));
    }
  } else {
    const uint64_t position_bits = layout_.code.bytecode == cpython::kAbsent ? UINT32_MAX : UINT64_MAX;
    for (; frame != outer.innermost && frame; frame = field(frame, offsets.caller)) {
      hash = mixed(hash ^ field<uint64_t>(frame, offsets.code),
                   field<uint64_t>(frame, offsets.position) & position_bits);
      addresses = chained(addresses, reinterpret_cast<uintptr_t>(frame));
    }
  }
  return {mixed(hash, frame ? outer.hash : 0), chained(addresses, frame ? outer.addresses : 0), frame};
}

Fingerprint PythonFrames::fingerprint(uint32_t seed, const OuterFrames& outer) const {
  const void* top = layout_.top_frame(thread_state(outer));
  const Hashed hashed = hash_from(top, outer);
  const uint64_t stack = mixed(hashed.hash, uint64_t{seed} << 32 | deaths_of_walked);
  return {stack, stack ^ hashed.addresses};
}

OuterFrames PythonFrames::enter_call(OuterFrames& outer) const {
  const void* thread = thread_state(outer);
  const void* top = layout_.top_frame(thread);
  const auto [hash, addresses, end] = hash_from(top, outer);
  // The interpreter's own frames lie on the native stack, where another greenlet's can take their place.
  const bool is_own = top && layout_.owner_of(top) < cpython::PythonLayout::kOwnedByInterpreter;
  // Any state but the oldest can end while a greenlet is still inside this call.
  const void* lasting = is_own && !outer.thread_state && !older_thread_(thread) ? thread : outer.thread_state;
  const OuterFrames before =
      std::exchange(outer, is_own ? OuterFrames{top, hash, addresses, lasting} : OuterFrames{});
  // Another greenlet's call can return before this one.
  return end == before.innermost ? before : OuterFrames{};
}

OuterFrames PythonFrames::outside_all_frames() const {
  const void* thread = thread_state({});
  return {.thread_state = layout_.top_frame(thread) ? nullptr : thread};
}

size_t PythonFrames::walk(const OuterFrames& outer, std::span<RawFrame> out) const {
  size_t depth = 0;
  for (const void* frame = layout_.top_frame(thread_state(outer)); frame && depth < out.size();
       frame = field(frame, layout_.frame.caller)) {
    if (const auto raw = read(frame)) out[depth++] = *raw;
  }
  return depth;
}

std::optional<size_t> PythonFrames::list_running(const OuterFrames& outer, RunningFrames& listed) const {
  const auto offsets = layout_.frame;
  std::array<const void*, 256> inner_first;
  size_t depth = 0;
  for (const void* frame = layout_.top_frame(thread_state(outer)); frame;
       frame = field(frame, offsets.caller)) {
    if (depth == inner_first.size()) return std::nullopt;
    inner_first[depth++] = frame;
  }
  std::vector<RunningFrame>& frames = listed.outer_first;
  if (const uint32_t deaths = deaths_of_walked; std::exchange(listed.deaths, deaths) != deaths)
    frames.clear();
  frames.resize(depth);
  size_t unmoved = depth;
  for (size_t index = 0; index < depth; ++index) {
    const void* frame = inner_first[depth - 1 - index];
    const auto code = field<uint64_t>(frame, offsets.code),
               position = field<uint64_t>(frame, offsets.position);
    RunningFrame& old = frames[index];
    if (old.frame == frame && old.position_word == position && old.code_word == code) continue;
    old = {read(frame).value_or(RawFrame{}), frame, code, position};
    unmoved = std::min(unmoved, index);
  }
  return unmoved;
}

std::optional<RawFrame> PythonFrames::read(const void* frame) const {
  const auto position = layout_.position_of(frame, code_type_);
  if (!position) return std::nullopt;
  return RawFrame{position->code, static_cast<int32_t>(position->offset), generation_of(position->code)};
}

NamedFrame PythonFrames::name(const RawFrame& raw) const {
  NamedFrame named{{.file = text(field(raw.code, layout_.code.file)),
                    .function = text(field(raw.code, layout_.code.name))}};
  int line = -1;
  if (location_of_) {
    // From 3.11 a call moves to another instruction when it is specialised, but keeps its columns.
    int column = 0, end_line = 0, end_column = 0;
    location_of_(raw.code, raw.offset, &line, &column, &end_line, &end_column);
    named.spot = (int64_t{end_line} * 0x10000 + end_column) * 0x10000 + column;
  } else {
    line = line_of_(raw.code, raw.offset);
    named.spot = raw.offset;
  }
  if (line > 0) named.frame.line = line;
  move_into_cell(named.frame);
  note_running_line(raw, named.frame);
  return named;
}

std::string PythonFrames::text(const void* string) const {
  constexpr ssize_t kLongest = 4096;
  std::string out;
  const ssize_t length = std::min(length_of_(string), kLongest);
  for (ssize_t index = 0; index < length; ++index) append_utf8(out, character_of_(string, index));
  return out;
}

}  // namespace gpumemtrace::stacks
