#include "analyzer/fit/variables.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ranges>
#include <set>
#include <stdexcept>

namespace gpumemtrace::analyzer {
namespace {

constexpr int64_t kGreatestValue = 1'000'000'000'000;
constexpr size_t kMostCombinations = 256;

[[noreturn]] void refuse(std::string_view option, std::string_view cause) {
  throw std::invalid_argument(fmt::format("--vary '{}': {}", option, cause));
}

bool is_name(std::string_view text) {
  return !text.empty() && !isdigit(static_cast<unsigned char>(text[0])) && text[0] != '-' &&
         std::ranges::all_of(text,
                             [](unsigned char one) { return isalnum(one) || one == '_' || one == '-'; });
}

std::optional<int64_t> whole_number(std::string_view text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end() || number < 0 || number > kGreatestValue) return std::nullopt;
  return number;
}

// A path can have two dots as well.
bool has_dots_of_range(std::string_view text) {
  return text.find("..") != std::string_view::npos && text.find('/') == std::string_view::npos;
}

bool is_range_of_other_tools(std::string_view text) {
  const size_t mark = text.find_first_of("-:");
  return mark != std::string_view::npos && whole_number(text.substr(0, mark)) &&
         whole_number(text.substr(mark + 1));
}

Range parse_range(std::string_view option, std::string_view text) {
  const size_t dots = text.find("..");
  const auto low = whole_number(text.substr(0, dots));
  const auto high = dots == std::string_view::npos ? std::nullopt : whole_number(text.substr(dots + 2));
  if (!low || !high) refuse(option, "a range is two whole numbers from 0 to 10^12, as in 1..256");
  if (*low > *high)
    refuse(option, fmt::format("a range begins with its lower end, as in {}..{}", *high, *low));
  return {*low, *high};
}

Words parse_list(std::string_view option, std::string_view text) {
  if (text.empty()) refuse(option, "it has no values");
  Words values;
  for (const auto part : std::views::split(text, ',')) {
    const std::string value(part.begin(), part.end());
    if (std::ranges::count(values, value)) refuse(option, fmt::format("'{}' is listed twice", value));
    values.push_back(value);
  }
  return values;
}

std::vector<Settings> combined(const std::vector<Settings>& combinations, const std::string& name,
                               const Words& values) {
  std::vector<Settings> longer;
  for (const Settings& combination : combinations) {
    for (const std::string& value : values) longer.emplace_back(combination).push_back({name, value});
  }
  return longer;
}

struct Placeholder {
  size_t begin, end;
  std::string name;
};

// ${NAME} is a shell's.
std::vector<Placeholder> placeholders_in(const std::string& word) {
  std::vector<Placeholder> found;
  for (size_t begin = word.find('{'); begin != std::string::npos; begin = word.find('{', begin + 1)) {
    const size_t last = word.find_first_of("{}", begin + 1);
    if (last == std::string::npos || word[last] != '}' || (begin > 0 && word[begin - 1] == '$')) continue;
    if (const std::string name = word.substr(begin + 1, last - begin - 1); is_name(name))
      found.push_back({begin, last + 1, name});
  }
  return found;
}

// Within a longer word, braces are more likely an f-string's or a template's.
bool is_whole_value(const std::string& word, const Placeholder& found) {
  const std::string_view before = std::string_view(word).substr(0, found.begin);
  return found.end == word.size() &&
         (before.empty() || (before.ends_with('=') && before.find_first_of(" \n") == std::string_view::npos));
}

void check_names(const std::set<std::string>& names, const Words& command) {
  std::set<std::string> unused = names;
  for (const std::string& word : command) {
    if (names.empty() && (word == "--vary" || word.starts_with("--vary=")))
      throw std::invalid_argument("--vary must come before the command, or the job would get it");
    for (const Placeholder& found : placeholders_in(word)) {
      unused.erase(found.name);
      if (names.contains(found.name) || !is_whole_value(word, found)) continue;
      throw std::invalid_argument(fmt::format(
          "the command has {{{0}}}, but no --vary gives {0} its values; to pass it on as it is, add "
          "--vary '{0}={{{0}}}'",
          found.name));
    }
  }
  if (!unused.empty()) {
    throw std::invalid_argument(
        fmt::format("--vary names {0}, but the command has no {{{0}}} to replace", *unused.begin()));
  }
}

}  // namespace

Variation parse_variation(const Words& options, const Words& command) {
  Variation variation;
  std::set<std::string> names;
  for (const std::string& option : options) {
    const std::string name = option.substr(0, option.find('='));
    if (name == option || !is_name(name))
      refuse(option, "write NAME=LOW..HIGH or NAME=A,B, as in batch=1..256");
    if (!names.insert(name).second) refuse(option, name + " has its values already");
    const std::string_view text = std::string_view(option).substr(name.size() + 1);
    if (has_dots_of_range(text) || is_range_of_other_tools(text)) {
      const Range range = parse_range(option, text);
      if (variation.range)
        refuse(option,
               fmt::format("only one name can have a range, and {} has; list the values, as in {}={},{}",
                           variation.range_name, name, range.low, range.high));
      variation.range = range;
      variation.range_name = name;
    } else {
      variation.combinations = combined(variation.combinations, name, parse_list(option, text));
      if (variation.combinations.size() > kMostCombinations)
        refuse(option, fmt::format("the lists make more than {} combinations", kMostCombinations));
    }
  }
  check_names(names, command);
  const auto leaves_nothing = [&](const Settings& listed) { return command_with(command, listed).empty(); };
  if (std::ranges::any_of(variation.combinations, leaves_nothing))
    throw std::invalid_argument("the empty values leave nothing of the command");
  return variation;
}

Words command_with(const Words& command, const Settings& settings) {
  Words words;
  for (const std::string& word : command) {
    std::string text;
    size_t copied = 0;
    for (const Placeholder& found : placeholders_in(word)) {
      const auto setting = std::ranges::find(settings, found.name, &Setting::name);
      if (setting == settings.end()) continue;
      text += word.substr(copied, found.begin - copied) + setting->value;
      copied = found.end;
    }
    text += word.substr(copied);
    if (!text.empty() || word.empty()) words.push_back(text);
  }
  return words;
}

}  // namespace gpumemtrace::analyzer
