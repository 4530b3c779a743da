// The workspaces of cuSOLVER's routines for a matrix of m rows and n columns, in elements of the matrix's
// type. They follow what cuSOLVER 12.0 answered on an H100, except for terms of less than a megabyte.
#pragma once

#include <algorithm>
#include <cstdint>

namespace simulator::workspace {

constexpr int64_t potrf(int64_t n) { return n * n / 1024 + 40; }
constexpr int64_t getrf(int64_t m, int64_t n) { return std::min(m, n) * n / 1024 + 2 * m + 192; }
constexpr int64_t sytrf(int64_t n) { return std::max<int64_t>({n * n / 128, 64 * n, 24608}); }
constexpr int64_t orgqr(int64_t m, int64_t n) { return std::max<int64_t>(128 * m + 256 * n + 16640, 33088); }

constexpr int64_t geqrf(int64_t m, int64_t n) {
  if (m < 16384) return 1024 * (std::max<int64_t>(n, 256) + 512);
  return std::max(19 * m, n * std::min<int64_t>(std::max<int64_t>(n / 16, 256), 512));
}

// For k reflectors.
constexpr int64_t ormqr(int64_t m, int64_t n, int64_t k) {
  return (std::max(m, n) + k) * k + 256 * m + 512 * n + 66816;
}

constexpr int64_t syevd(int64_t n) {
  return 4 * n * n + std::max(128 * n + 32768, std::min<int64_t>(720 * n + 66000, 196608));
}

constexpr int64_t syevj_of_batch(int64_t n) { return n * n + 39 * n + 1024; }
constexpr int64_t syevj(int64_t n) { return n < 4096 ? syevj_of_batch(n) : n * n + 4096 * (n + 2048); }
constexpr int64_t geev(int64_t n) { return n * n + (n < 512 ? std::max<int64_t>(196 * n, 33088) : 4 * n); }

constexpr int64_t gesvd(int64_t m, int64_t n) {
  return 3 * m * n + (m > n ? 3 * n * n : 0) + 260 * m + 65792;
}

// A matrix that is not square is reduced by QR first, and a wide one is transposed before that.
constexpr int64_t gesvdj(int64_t m, int64_t n, bool is_economical) {
  if (m == n) return 2 * n * n + 70 * n + 2600;
  const int64_t longer = std::max(m, n), shorter = std::min(m, n);
  const int64_t reduction =
      std::max(geqrf(longer, shorter), ormqr(longer, is_economical ? shorter : longer, shorter));
  return reduction + (m < n ? m * n : 0);
}

constexpr int64_t kGesvdjOfBatch = 992;

// It computes in double precision.
constexpr int64_t gesvda(int64_t m, int64_t n, bool is_single) {
  const int64_t doubles = 5 * n * n + m * n + (n > 32 ? 64 * n + 110000 : 2048);
  return is_single ? std::max(2 * doubles, 4 * m * n + 2 * n * n) : doubles;
}

}  // namespace simulator::workspace
