#include "preload/stacks/native_frames.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "preload/system/loader.h"

namespace gpumemtrace::stacks {

// Not linked, because libunwind's _Unwind_* symbols would then take over the job's exception handling.
NativeFrames::NativeFrames(const std::filesystem::path& start_folder) {
  std::error_code ignored;
  const auto folder =
      std::filesystem::weakly_canonical(start_folder / loader::own_module().path, ignored).parent_path();
  if (void* handle = dlopen((folder / "gpumemtrace/libunwind.so.8").c_str(), RTLD_NOW | RTLD_LOCAL)) {
    loader::bind(backtrace_, handle, "unw_backtrace");
  } else {
    problem_ = dlerror();
  }
}

size_t NativeFrames::walk(const void* caller, std::span<RawFrame> out) const {
  std::array<void*, 128> buffer;
  const std::span all(buffer.data(), backtrace_ ? backtrace_(buffer.data(), buffer.size()) : 0);
  const auto generation = static_cast<uint32_t>(loader::unload_count());
  const std::span from_caller(std::ranges::find(all, caller), all.end());
  const size_t depth = std::clamp<size_t>(from_caller.size(), 1, out.size());
  out[0] = {caller, 0, generation};
  for (size_t index = 1; index < depth; ++index) out[index] = {from_caller[index], 0, generation};
  return depth;
}

NamedFrame NativeFrames::name(const RawFrame& raw) {
  const auto module = loader::module_of(raw.code);
  if (!module) return {{.file = "<generated code>"}};
  std::error_code ignored;
  trace::Frame frame{
      .file = module->path.empty() ? std::filesystem::read_symlink("/proc/self/exe", ignored).string()
                                   : module->path,
      .module_offset = static_cast<int64_t>(reinterpret_cast<uintptr_t>(raw.code) - module->base)};
  if (!module->build_id.empty()) frame.build_id = module->build_id;
  return {frame};
}

}  // namespace gpumemtrace::stacks
