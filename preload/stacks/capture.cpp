#include "preload/stacks/capture.h"

#include <algorithm>
#include <array>
#include <system_error>
#include <unordered_map>
#include <utility>

#include "preload/stacks/known_stacks.h"
#include "preload/system/job_thread.h"

namespace gpumemtrace::stacks {
namespace {

using trace::StackId;

constexpr size_t kMaxDepth = 512;  // deeper stacks lose their outermost frames
constexpr size_t kMaxBackwards = 256;

enum class Owner { kRuntime, kCache, kOther };

// A thread's last stack. The next mostly shares its outer frames, which then need no look-up and no lock.
class LastStack {
 public:
  // Where the tree has no room, the stack is cut short at the last frame that it has.
  StackId intern(StackTree& tree, StackId root, std::span<const RawFrame> inner_first,
                 const StackTree::Namer& name, StackTree::Length length = StackTree::Length::kWhole) {
    if (std::exchange(root_, root) != root) frames_.clear();
    const size_t shared =
        std::mismatch(frames_.begin(), frames_.end(), inner_first.rbegin(), inner_first.rend()).first -
        frames_.begin();
    frames_.resize(shared);
    nodes_.resize(shared);
    const std::span others = inner_first.first(inner_first.size() - shared);
    if (!others.empty()) tree.descend(innermost(), others, name, length, nodes_);
    std::copy_n(others.rbegin(), nodes_.size() - shared, std::back_inserter(frames_));
    return innermost();
  }

  size_t depth() const { return nodes_.size(); }

 private:
  StackId innermost() const { return nodes_.empty() ? root_ : nodes_.back(); }

  StackId root_ = trace::kNoStack;
  std::vector<RawFrame> frames_;  // the outermost first
  std::vector<StackId> nodes_;
};

// A stack without the callers of the user's innermost line, so that its memory is still attributed to that
// line.
std::optional<StackId> intern_short(StackTree& tree, LastStack& last, std::span<const RawFrame> inner_first,
                                    const StackTree::Namer& name) {
  const auto line =
      std::ranges::find_if(inner_first, [&](const RawFrame& raw) { return tree.is_users(raw, name); });
  if (line == inner_first.end()) return std::nullopt;
  const StackId stack =
      last.intern(tree, trace::kNoStack, {inner_first.begin(), line + 1}, name, StackTree::Length::kShort);
  return stack ? std::optional(stack) : std::nullopt;
}

}  // namespace

struct Capture::Thread {
  Place origin{};  // the backward() call that this thread works for
  FrameReader reader{};
  KnownStacks known{};
  LastStack python{}, short_python{}, native{};
  std::unordered_map<const void*, Owner> owners{};
  std::array<RawFrame, kMaxDepth> scratch{};

  Owner owner_of(const void* address) {
    const auto [known, is_new] = owners.try_emplace(address, Owner::kOther);
    if (const auto module = is_new ? loader::module_of(address) : std::nullopt) {
      if (module->name_starts_with("libcudart")) known->second = Owner::kRuntime;
      if (module->name_starts_with("libc10_cuda")) known->second = Owner::kCache;
    }
    return known->second;
  }
};

Capture::Capture(const std::filesystem::path& start_folder)
    : native_(start_folder),
      interpreter_(loader::module_of(python_.address_in_interpreter()).value_or(loader::Module{})) {
  // Unlike a thread_local object, a key's value can be made again if a destructor allocates after it is gone.
  const int error =
      pthread_key_create(&thread_key_, [](void*) { delete std::exchange(this_thread_, nullptr); });
  if (error) throw std::system_error(error, std::generic_category());
}

Capture::Thread& Capture::add_this_thread() {
  pthread_setspecific(thread_key_, this_thread_ = new Thread);
  return *this_thread_;
}

FrameReader& Capture::reader() { return this_thread().reader; }

Place Capture::python_place() {
  Thread& thread = this_thread();
  const auto intern = [&] {
    const std::span frames(thread.scratch.data(), python_.walk(job_thread.outer_frames, thread.scratch));
    const StackTree::Namer name = [&](const RawFrame& raw) { return python_.name(raw); };
    const StackId stack = thread.python.intern(tree_, thread.origin.stack, frames, name);
    thread.known.allow_for(tree_.size());
    if (thread.python.depth() == frames.size()) return stack;
    return intern_short(tree_, thread.short_python, frames, name).value_or(stack);
  };
  return thread.reader.read([&] {
    const Fingerprint print = python_.fingerprint(thread.origin.stack, job_thread.outer_frames);
    return Place{thread.known.find_or(print.stack, intern), job_thread.number(), print.frames};
  });
}

NativePlace Capture::native_place(const void* caller, bool has_python_stack) {
  Thread& thread = this_thread();
  std::span frames(thread.scratch.data(),
                   native_.walk(caller, has_python_stack ? &interpreter_ : nullptr, thread.scratch));
  // A runtime that was reached past our hooks is the caller of the driver, but not who wanted the memory.
  while (frames.size() > 1 && thread.owner_of(frames[0].code) == Owner::kRuntime) frames = frames.subspan(1);
  // The interpreter's own frames change as it specialises code, which would split one site into several.
  if (has_python_stack) {
    const auto in_interpreter = [&](const RawFrame& frame) { return interpreter_.contains(frame.code); };
    frames = {frames.begin(), std::find_if(frames.begin() + 1, frames.end(), in_interpreter)};
  }
  return {thread.native.intern(tree_, trace::kNoStack, frames, NativeFrames::name),
          thread.owner_of(frames[0].code) == Owner::kCache};
}

// Nothing tells when a task ends, so the one that was used least recently makes room.
void Capture::begin_backward(const void* task) {
  const Backward backward{task, python_place(), &this_thread(), this_thread().origin};
  const std::lock_guard lock(backwards_mutex_);
  std::erase_if(backwards_, [&](const Backward& old) { return old.task == task; });
  if (backwards_.size() == kMaxBackwards) backwards_.pop_back();
  backwards_.insert(backwards_.begin(), backward);
  BackwardTask::count_new();
}

void Capture::work_on_backward(const void* task) {
  Thread& thread = this_thread();
  const std::lock_guard lock(backwards_mutex_);
  job_thread.task.set(task);
  const auto found = std::ranges::find(backwards_, task, &Backward::task);
  const bool is_anothers = found != backwards_.end() && found->caller != &thread;
  if (found == backwards_.end()) {
    thread.origin = {};
  } else {
    // The calling thread does some of the work itself, and has the call's frames already.
    thread.origin = is_anothers ? found->call : found->callers_origin;
    std::rotate(backwards_.begin(), found, found + 1);
  }
  job_thread.works_for = thread.origin.thread;
  // The engine's own threads keep their Python states for life.
  if (job_thread.outer_frames.innermost) return;
  const auto outside = [&] { return python_.outside_all_frames(); };
  job_thread.outer_frames = is_anothers ? thread.reader.read(outside) : OuterFrames{};
}

}  // namespace gpumemtrace::stacks
