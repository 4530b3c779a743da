// Takes the agent's inventory to the ledger. One thread at a time may gather one.
#pragma once
#include <cstdint>

namespace gpumemtrace::agent {

// `trainable` is negative where it does not apply. Empty text is not known.
void add_label(uint64_t address, const char* kind, const char* module, const char* dtype, int trainable,
               bool in_use, const void* owner) noexcept;
void add_module(const void* module, const char* name, const char* type, const void* model, const void* layer,
                int64_t weight_rows, int64_t weight_elements, int64_t other_elements,
                bool trainable) noexcept;
void add_fact(const char* name, const char* value) noexcept;
// `failed_device` is negative unless a failure is under way.
void submit_inventory(int failed_device) noexcept;

}  // namespace gpumemtrace::agent
