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

constinit const trace::RangeName kOtherPhases{{"other phases", Category::kOther, Role::kRange}};

// Open addressing, about half full at most. Nothing is removed, so readers need no lock.
struct Names {
  std::array<std::atomic<const Name*>, 2 * kMostNames> slots{};
  std::atomic<size_t> count{0};
};
constinit Names nvtx_names, exact_phase_names, later_phase_names;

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
  std::unique_ptr<Name> name(new (std::nothrow) Name);
  if (!name) return nullptr;
  std::ranges::copy(first, name->first.begin());
  std::ranges::copy(pattern, name->shape.begin());
  static_cast<trace::EntryPoint&>(*name) = {name->first.data(), Category::kOther, Role::kRange};
  name->pattern = name->shape.data();
  return name;
}

// Null if the name is new and there is no room for it.
const Name* find_or_add(Names& names, std::string_view first, std::string_view pattern) {
  const size_t hash = std::hash<std::string_view>()(pattern);
  for (size_t step = 0; step < names.slots.size(); ++step) {
    std::atomic<const Name*>& slot = names.slots[(hash + step) % names.slots.size()];
    const Name* known = slot.load();
    if (!known) {
      std::unique_ptr<Name> fresh = names.count < kMostNames ? new_name(first, pattern) : nullptr;
      if (!fresh) break;
      if (slot.compare_exchange_strong(known, fresh.get())) {
        ++names.count;
        return fresh.release();
      }
    }
    if (pattern != known->pattern) continue;
    if (!known->varies && first != known->name) known->varies = true;
    return known;
  }
  return nullptr;
}

const Name* find_or_add_pattern(Names& names, std::string_view text) {
  Text buffer;
  return find_or_add(names, shortened(text), pattern_of(text.substr(0, kLongestRangeText), buffer));
}

}  // namespace

const trace::RangeName& range_named(std::string_view text) noexcept {
  const Name* name = find_or_add_pattern(nvtx_names, text.empty() ? "unnamed NVTX range" : text);
  return name ? *name : kOtherRanges;
}

const trace::RangeName& phase_named(std::string_view text) noexcept {
  const Name* name = find_or_add(exact_phase_names, shortened(text), shortened(text));
  if (!name) name = find_or_add_pattern(later_phase_names, text);
  return name ? *name : kOtherPhases;
}

}  // namespace gpumemtrace::hooks
