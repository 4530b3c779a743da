// Sizes as people type them. The command and the recorder must read them alike.
#pragma once
#include <cstdint>
#include <string_view>

namespace gpumemtrace {

std::string_view without_spaces_around(std::string_view text);

constexpr int64_t kUsualMaxSize = int64_t{1} << 30;

// "24GiB", "24 GB", "1.5g". Both throw std::invalid_argument with what is expected.
int64_t parse_size(std::string_view text);
int64_t parse_max_size(std::string_view text);

}  // namespace gpumemtrace
