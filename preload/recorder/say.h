// The recorder's few lines on the job's stderr.
#pragma once
#include <initializer_list>
#include <string_view>

namespace gpumemtrace::recorder {

// A job that has closed stderr gives its number to the next file that it opens.
bool is_stderr_open() noexcept;

// One line. It allocates nothing and raises no signal, so it may be called anywhere.
void say(std::initializer_list<std::string_view> parts) noexcept;

// For a notice that the user has seen in another way.
void take_as_said(const char* text) noexcept;

}  // namespace gpumemtrace::recorder
