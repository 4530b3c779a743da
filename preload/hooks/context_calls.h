// Contexts and the code in them. No call tells what they take, so NVML is read before and after.
#pragma once
#include "preload/hooks/call.h"

namespace gpumemtrace::hooks {

// The context that the calling thread's memory ends with: under a green context, the device's primary one.
uint64_t owning_context() noexcept;

namespace prepare {

bool to_retain_context(Call& call, Unused, int device) noexcept;
bool to_create_context(Call& call, Unused, Unused, int device) noexcept;
bool to_create_context_v3(Call& call, Unused, Unused, Unused, Unused, int device) noexcept;
bool to_create_context_v4(Call& call, Unused, Unused, Unused, int device) noexcept;
bool to_destroy_green_context(Call& call, uint64_t green) noexcept;

bool to_change_streams(Call& call) noexcept;

bool to_load(Call& call) noexcept;
bool to_unload(Call& call) noexcept;
// A library belongs to no context, and has a module in each.
bool to_load_everywhere(Call& call) noexcept;
bool to_unload_everywhere(Call& call) noexcept;

// CUDA loads code, and grows the threads' stacks, at its first use. Later uses are not observed.
bool to_use_first(Call& call, uint64_t code) noexcept;
bool to_use_second(Call& call, Unused, uint64_t code) noexcept;
bool to_use_third(Call& call, Unused, Unused, uint64_t code) noexcept;
bool to_get_function(Call& call, Unused, uint64_t module, const char* name) noexcept;

}  // namespace prepare

namespace observe {

void retained_context(const Call& call, const uint64_t* context, int device) noexcept;
void created_context(const Call& call, const uint64_t* context) noexcept;
void released_context(const Call& call, int device) noexcept;
void reset_context(const Call& call, int device) noexcept;
void destroyed_context(const Call& call, uint64_t context) noexcept;
void created_green_context(const Call& call, const uint64_t* green) noexcept;
void converted_green_context(const Call& call, const uint64_t* context, uint64_t green) noexcept;
void destroyed_green_context(const Call& call, uint64_t green) noexcept;
void resized_context(const Call& call) noexcept;

void loaded(const Call& call, const uint64_t* handle) noexcept;
void loaded_lazily(const Call& call) noexcept;
void unloaded(const Call& call, uint64_t handle) noexcept;

}  // namespace observe
}  // namespace gpumemtrace::hooks
