#pragma once

#include <cstddef>

namespace simulator {

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;
constexpr size_t kGiB = 1024 * kMiB;
constexpr size_t kTiB = 1024 * kGiB;

constexpr size_t kHostPage = 4 * kKiB;
constexpr size_t kDevicePage = 2 * kMiB;

constexpr size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

}  // namespace simulator
