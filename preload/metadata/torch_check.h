// Tells at start-up whether this PyTorch calls the functions that hooks/torch_hooks.cpp stands in for.
#pragma once
#include <optional>
#include <string>

namespace gpumemtrace::recorder {

// A notice of what will be missing. It answers once: at the first call that finds PyTorch's CUDA allocator.
std::optional<std::string> check_torch_hooks();

}  // namespace gpumemtrace::recorder
