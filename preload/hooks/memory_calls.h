// What the calls mean that name the memory which they take or give back.
#pragma once
#include "preload/hooks/call.h"
#include "preload/system/job_thread.h"

namespace gpumemtrace::hooks {

// PyTorch gives it again before every multiplication.
inline bool has_given_workspace(uint64_t address) { return job_thread.workspace == address; }

namespace prepare {

bool to_free_async(Call& call) noexcept;
bool to_destroy_pool(Call& call, uint64_t pool) noexcept;
bool to_give_workspace(Call& call, Unused, uint64_t address) noexcept;

}  // namespace prepare

namespace observe {

void allocated(const Call& call, const uint64_t* address, size_t bytes) noexcept;
void allocated_managed(const Call& call, const uint64_t* address, size_t bytes) noexcept;
void allocated_rows(const Call& call, const uint64_t* address, const size_t* pitch, size_t width,
                    size_t rows) noexcept;
void allocated_async(const Call& call, const uint64_t* address, size_t bytes, uint64_t stream) noexcept;
void allocated_from_pool(const Call& call, const uint64_t* address, size_t bytes, uint64_t pool,
                         uint64_t stream) noexcept;
void freed(const Call& call, uint64_t address) noexcept;

void allocated_host(const Call& call, const uint64_t* address, size_t bytes) noexcept;
void pinned_host(const Call& call, uint64_t address, size_t bytes) noexcept;
void freed_host(const Call& call, uint64_t address) noexcept;

void created_flat_array(const Call& call, const uint64_t* array, const void* shape) noexcept;
void created_array(const Call& call, const uint64_t* array, const void* shape) noexcept;
void created_mipmap(const Call& call, const uint64_t* array, const void* shape, unsigned levels) noexcept;
void destroyed_array(const Call& call, uint64_t array) noexcept;

void created_handle(const Call& call, const uint64_t* handle, size_t bytes, const void* properties) noexcept;
void retained_handle(const Call& call, const uint64_t* handle) noexcept;
void released_handle(const Call& call, uint64_t handle) noexcept;
void mapped(const Call& call, uint64_t address, size_t bytes, size_t offset, uint64_t handle) noexcept;
void unmapped(const Call& call, uint64_t address, size_t bytes) noexcept;

void imported(const Call& call, const uint64_t* address) noexcept;
void imported_from_pool(const Call& call, const uint64_t* address) noexcept;
void imported_handle(const Call& call, const uint64_t* handle) noexcept;
void imported_mipmap(const Call& call, const uint64_t* array, uint64_t memory,
                     const void* description) noexcept;

void gave_workspace(const Call& call, const void* handle, uint64_t address) noexcept;

}  // namespace observe
}  // namespace gpumemtrace::hooks
