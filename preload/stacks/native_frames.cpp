#include "preload/stacks/native_frames.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <utility>

#include "preload/stacks/memory_map.h"
#include "trace/file_stamp.h"
#include "trace/high_descriptors.h"

namespace gpumemtrace::stacks {
namespace {

struct ModuleFile {
  std::string path;
  std::optional<std::string> identity;
};

ModuleFile describe_file(const loader::Module& module) {
  ModuleFile file{module.path, module.build_id};
  if (module.path.starts_with('/') && !module.build_id.empty()) return file;
  std::ifstream maps("/proc/self/maps");
  const std::string mapped = mapped_path(maps, module.begin);
  if (!module.path.starts_with('/') && !mapped.empty()) file.path = mapped;
  if (module.build_id.empty()) {
    struct stat status{};
    file.identity =
        stat(mapped.c_str(), &status) == 0 ? std::optional(trace::file_stamp(status)) : std::nullopt;
  }
  return file;
}

// Never destroyed: the job may allocate while it exits.
ModuleFile file_of(const loader::Module& module, uint32_t generation) {
  static struct Known {
    std::mutex mutex;
    uint32_t generation = 0;
    std::map<uintptr_t, ModuleFile> files;
  }& known = *new Known;
  const std::lock_guard lock(known.mutex);
  if (std::exchange(known.generation, generation) != generation) known.files.clear();
  const auto found = known.files.find(module.begin);
  return found != known.files.end() ? found->second : known.files[module.begin] = describe_file(module);
}

// Where the greenlet package's code lies. Empty while it is not loaded.
loader::AddressRange greenlet_code(loader::Changes now) {
  static constinit thread_local loader::Changes seen;
  static constinit thread_local loader::AddressRange code;
  if (std::exchange(seen, now) == now) return code;
  for (const loader::Module& module : loader::modules()) {
    if (module.name_starts_with("_greenlet.") || module.name_starts_with("greenlet."))
      return code = {module.begin, module.end};
  }
  return code = {};
}

}  // namespace

// Not linked, because libunwind's _Unwind_* symbols would then take over the job's exception handling.
NativeFrames::NativeFrames(const std::filesystem::path& start_folder) {
  std::error_code ignored;
  const auto folder =
      std::filesystem::weakly_canonical(start_folder / loader::own_module().path, ignored).parent_path();
  if (void* handle =
          dlopen((folder / "gpumemtrace/libgpumemtrace_unwind.so").c_str(), RTLD_NOW | RTLD_LOCAL)) {
    loader::bind(backtrace_, handle, "unw_backtrace");
    canary_ = memfd_create("gpumemtrace", MFD_CLOEXEC);
    canary_inode_ = trace::inode_of(canary_);
  } else {
    problem_ = std::string("libunwind is missing: ") + dlerror();
  }
}

// Beyond a greenlet's first frame lies what is left of its parent's stack, in which libunwind would follow
// stale pointers. It stops only at a depth, so with greenlets about, it gets one frame more at a time.
size_t NativeFrames::unwind(std::span<void*> out, const void* caller, const loader::Module* last,
                            loader::Changes now) const {
  if (!backtrace_ || trace::inode_of(canary_) != canary_inode_) return 0;
  const loader::AddressRange greenlet = greenlet_code(now);
  if (!greenlet.end) return backtrace_(out.data(), static_cast<int>(out.size()));
  bool is_past_caller = false;
  for (size_t depth = 1; depth <= out.size(); ++depth) {
    const size_t found = backtrace_(out.data(), static_cast<int>(depth));
    if (found < depth) return found;
    const void* frame = out[depth - 1];
    if (greenlet.contains(frame) || (is_past_caller && last && last->contains(frame))) return depth;
    is_past_caller |= frame == caller;
  }
  return out.size();
}

size_t NativeFrames::walk(const void* caller, const loader::Module* last, std::span<RawFrame> out) const {
  std::array<void*, 128> buffer;
  const loader::Changes changes = loader::changes();
  const std::span all(buffer.data(), unwind(buffer, caller, last, changes));
  const auto generation = static_cast<uint32_t>(changes.unloads);
  const std::span from_caller(std::ranges::find(all, caller), all.end());
  const size_t depth = std::clamp<size_t>(from_caller.size(), 1, out.size());
  out[0] = {caller, 0, generation};
  for (size_t index = 1; index < depth; ++index) out[index] = {from_caller[index], 0, generation};
  return depth;
}

NamedFrame NativeFrames::name(const RawFrame& raw) {
  const auto module = loader::module_of(raw.code);
  if (!module) return {{.file = "<generated code>"}};
  ModuleFile file = file_of(*module, raw.generation);
  return {{.file = std::move(file.path),
           .build_id = std::move(file.identity),
           .module_offset = static_cast<int64_t>(reinterpret_cast<uintptr_t>(raw.code) - module->base)}};
}

}  // namespace gpumemtrace::stacks
