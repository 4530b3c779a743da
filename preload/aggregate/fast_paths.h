// Every event goes through these. They avoid 64-bit division, which std::unordered_map has in each look-up
// and which takes some processors 90 cycles.
#pragma once
#include <tsl/robin_map.h>

#include <cstdint>

namespace gpumemtrace::aggregate {

// part > whole / shares, for a positive number of shares
inline bool exceeds_share(int64_t part, int64_t whole, int64_t shares) {
  int64_t product = 0;
  if (__builtin_mul_overflow(part, shares, &product)) [[unlikely]]
    return part > 0;
  return product > whole;
}

// The table takes the low bits, in which addresses do not differ.
struct Scatter {
  size_t operator()(uint64_t key) const { return key * 0x9e3779b97f4a7c15 >> 32; }
};

// Adding or removing an entry moves others.
template <class Key, class Value, class Hash = Scatter>
using FlatMap = tsl::robin_map<Key, Value, Hash>;

}  // namespace gpumemtrace::aggregate
