#include "simulator/libraries/nccl_arithmetic.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace simulator {
namespace {

// A format has the type that is `Stored`, and converts it to and from one that is wide enough for sums.
template <class T, class Wide>
struct Native {
  using Stored = T;
  static Wide widen(T value) { return value; }
  static T narrow(Wide value) { return static_cast<T>(value); }
};

// A float of 8 or 16 bits. One without infinities has only one NaN, and is taken to saturate.
template <class T, int kFraction, bool kHasInfinity = true>
struct Short {
  using Stored = T;
  static constexpr int kSign = 1 << (8 * sizeof(T) - 1), kOne = 1 << kFraction, kNan = kSign - 1;
  static constexpr int kLeastExponent = 2 - kSign / kOne / 2;
  static constexpr int kHighest = kHasInfinity ? kSign - kOne : kNan - 1;

  static double widen(T stored) {
    const int bits = stored & kNan, above_least = std::max(bits / kOne - 1, 0);
    double size = std::ldexp(bits - above_least * kOne, kLeastExponent + above_least - kFraction);
    if (kHasInfinity && bits == kHighest) size = INFINITY;
    if (bits > kHighest) size = NAN;
    return stored & kSign ? -size : size;
  }

  static T narrow(double value) {
    if (std::isnan(value)) return kNan;
    // What exceeds the greatest exponent gets too many units, and so becomes the highest.
    const int exponent = std::clamp(std::ilogb(value), kLeastExponent, 2 - kLeastExponent);
    const double units = std::nearbyint(std::ldexp(std::abs(value), kFraction - exponent));
    const double bits = std::min<double>((exponent - kLeastExponent) * kOne + units, kHighest);
    return static_cast<T>(static_cast<int>(bits) | (std::signbit(value) ? kSign : 0));
  }
};

// Whole numbers wrap round, as they do on a GPU.
template <class Wide>
Wide times(Wide left, Wide right) {
  if constexpr (std::is_floating_point_v<Wide>) {
    return left * right;
  } else {
    __builtin_mul_overflow(left, right, &left);
    return left;
  }
}

template <class Wide>
Wide combine(Wide left, Wide right, Operator how) {
  if (how == kProduct) return times(left, right);
  if (how == kMaximum) return std::max(left, right);
  if (how == kMinimum) return std::min(left, right);
  return left + right;
}

template <class Format>
std::string reduce_as(const std::vector<std::string>& pieces, int copies, Operator how) {
  std::string result(pieces.front().size(), '\0');
  typename Format::Stored element;
  for (size_t at = 0; at < result.size(); at += sizeof element) {
    const auto value_in = [&](const std::string& piece) {
      memcpy(&element, &piece[at], sizeof element);
      return Format::widen(element);
    };
    auto total = value_in(pieces.front());
    using Wide = decltype(total);
    for (size_t next = 1; next < pieces.size(); ++next) total = combine(total, value_in(pieces[next]), how);
    const Wide once = total;
    for (int copy = 1; how == kProduct && copy < copies; ++copy) total = times(total, once);
    if (how == kSum) total = times<Wide>(total, copies);
    if (how == kAverage) total /= static_cast<Wide>(pieces.size());
    element = Format::narrow(total);
    memcpy(&result[at], &element, sizeof element);
  }
  return result;
}

struct Type {
  size_t size;
  decltype(&reduce_as<Native<float, double>>) reduce;
};

template <class Format>
constexpr Type kType{sizeof(typename Format::Stored), reduce_as<Format>};
template <class T>
constexpr Type kWhole = kType<Native<T, __int128_t>>;

// In the order of ncclDataType_t.
constexpr Type kTypes[] = {kWhole<int8_t>,
                           kWhole<uint8_t>,
                           kWhole<int32_t>,
                           kWhole<uint32_t>,
                           kWhole<int64_t>,
                           kWhole<uint64_t>,
                           kType<Short<uint16_t, 10>>,
                           kType<Native<float, double>>,
                           kType<Native<double, double>>,
                           kType<Short<uint16_t, 7>>,
                           kType<Short<uint8_t, 3, false>>,
                           kType<Short<uint8_t, 2>>};

}  // namespace

size_t element_size(int type) { return type >= 0 && type < std::ssize(kTypes) ? kTypes[type].size : 0; }

std::string reduce(const std::vector<std::string>& pieces, int copies, int type, Operator how) {
  return kTypes[type].reduce(pieces, copies, how);
}

}  // namespace simulator
