// Reads the calling thread's native frames with libunwind, and names them by module and offset.
#pragma once
#include <sys/types.h>

#include <filesystem>
#include <span>

#include "preload/stacks/stack_tree.h"
#include "preload/system/loader.h"

namespace gpumemtrace::stacks {

class NativeFrames {
 public:
  // A relative LD_PRELOAD is relative to the folder in which the job started.
  explicit NativeFrames(const std::filesystem::path& start_folder);

  // Why there is no libunwind, or empty. Without it, a stack is the hook's caller alone.
  const std::string& problem() const { return problem_; }

  // Fills `out` from the return address `caller` outwards, and returns how many frames there are. Those from
  // the first one in `last` on may be left out.
  size_t walk(const void* caller, const loader::Module* last, std::span<RawFrame> out) const;

  static NamedFrame name(const RawFrame& raw);

 private:
  size_t unwind(std::span<void*> out, const void* caller, const loader::Module* last,
                loader::Changes now) const;

  int (*backtrace_)(void**, int) = nullptr;
  // libunwind tests addresses by writing to a pipe, whose numbers it goes on using if the job has closed them
  // and opened files of its own. This file is opened just before it, and is closed with it.
  int canary_ = -1;
  ino_t canary_inode_ = 0;
  std::string problem_;
};

}  // namespace gpumemtrace::stacks
