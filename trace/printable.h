// Which text may reach a terminal as it is.
#pragma once
#include <string_view>

namespace gpumemtrace {

// The length of the character that begins the text, or 0 if it is broken or a control character.
size_t printable_length(std::string_view text) noexcept;

}  // namespace gpumemtrace
