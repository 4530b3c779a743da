#include "preload/hooks/nvtx_names.h"

#include <algorithm>
#include <array>
#include <memory>

namespace gpumemtrace::hooks {
namespace {

using trace::Category;
using trace::Role;

constexpr size_t kMostNames = 256, kLongestName = 60;

using Text = std::array<char, kLongestRangeText + 1>;

struct Name : trace::RangeName {
  Text first{}, shape{};
};

constinit const trace::RangeName kOtherRanges{{"other NVTX ranges", Category::kOther, Role::kRange}};

// Open addressing, about half full at most. Nothing is removed, so readers need no lock.
constinit std::array<std::atomic<const Name*>, 2 * kMostNames> names{};
constinit std::atomic<size_t> name_count{0};

// Whatever the job's locale is.
bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_letter_up_to(char letter, char last) { return (letter | ' ') >= 'a' && (letter | ' ') <= last; }
bool is_hexadecimal(char letter) { return is_digit(letter) || is_letter_up_to(letter, 'f'); }
bool is_alphanumeric(char letter) { return is_digit(letter) || is_letter_up_to(letter, 'z'); }

// Cuts between characters of UTF-8.
std::string_view shortened(std::string_view text) {
  size_t length = std::min(text.size(), kLongestName);
  while (length > 0 && length < text.size() && (text[length] & 0xc0) == 0x80) --length;
  return text.substr(0, length);
}

std::string_view pattern_of(std::string_view text, Text& out) {
  size_t length = 0;
  while (!text.empty()) {
    const size_t letters = std::ranges::find_if_not(text, is_alphanumeric) - text.begin();
    std::string_view word = text.substr(0, std::max<size_t>(letters, 1));
    text.remove_prefix(word.size());
    if (word.starts_with("0x")) word.remove_prefix(2);
    const bool is_id = std::ranges::all_of(word, is_hexadecimal) && std::ranges::any_of(word, is_digit);
    for (const char letter : word) {
      const char kept = is_id || is_digit(letter) ? '#' : letter;
      if (kept != '#' || length == 0 || out[length - 1] != '#') out[length++] = kept;
    }
  }
  return shortened({out.data(), length});
}

std::unique_ptr<Name> new_name(std::string_view first, std::string_view pattern) {
  std::unique_ptr<Name> name(name_count < kMostNames ? new (std::nothrow) Name : nullptr);
  if (!name) return nullptr;
  std::ranges::copy(first, name->first.begin());
  std::ranges::copy(pattern, name->shape.begin());
  static_cast<trace::EntryPoint&>(*name) = {name->first.data(), Category::kOther, Role::kRange};
  name->pattern = name->shape.data();
  return name;
}

}  // namespace

const trace::RangeName& range_named(std::string_view text) noexcept {
  if (text.empty()) text = "unnamed NVTX range";
  Text buffer;
  const std::string_view first = shortened(text),
                         pattern = pattern_of(text.substr(0, kLongestRangeText), buffer);
  const size_t hash = std::hash<std::string_view>()(pattern);
  for (size_t step = 0; step < names.size(); ++step) {
    std::atomic<const Name*>& slot = names[(hash + step) % names.size()];
    const Name* known = slot.load();
    if (!known) {
      std::unique_ptr<Name> fresh = new_name(first, pattern);
      if (!fresh) break;
      if (slot.compare_exchange_strong(known, fresh.get())) {
        ++name_count;
        return *fresh.release();
      }
    }
    if (pattern != known->pattern) continue;
    if (!known->varies && first != known->name) known->varies = true;
    return *known;
  }
  return kOtherRanges;
}

}  // namespace gpumemtrace::hooks
