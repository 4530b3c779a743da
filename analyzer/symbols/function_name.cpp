#include "analyzer/symbols/function_name.h"

#include <algorithm>
#include <array>

#include "analyzer/symbols/demangle.h"

namespace gpumemtrace::analyzer::symbols {
namespace {

// The length of the bracketed group that begins the text. Within parentheses, < and > may be operators.
size_t group_length(std::string_view text) {
  int parentheses = 0, others = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    parentheses += (next == '(') - (next == ')');
    if (parentheses == 0) others += (next == '<' || next == '[') - (next == '>' || next == ']');
    if (parentheses == 0 && others == 0) return at + 1;
  }
  return text.size();
}

// The length of the "operator<<" or "operator new" that begins the text.
size_t operator_length(std::string_view text) {
  constexpr std::string_view kWord = "operator";
  if (!text.starts_with(kWord)) return 0;
  const std::string_view rest = text.substr(kWord.size());
  if (rest.starts_with("()") || rest.starts_with("[]")) return kWord.size() + 2;
  const size_t length =
      rest.starts_with(' ') ? rest.find_first_of("(<") : rest.find_first_not_of("+-*/%^&|~!=<>,");
  return length == 0 ? 0 : kWord.size() + std::min(length, rest.size());
}

std::string without_types(std::string_view text) {
  // Longest first.
  constexpr std::array<std::string_view, 5> kNoise{"(anonymous namespace)::", " volatile", " const", " &&",
                                                   " &"};
  std::string name;
  bool after_group = false;
  while (!text.empty()) {
    const auto noise = std::ranges::find_if(kNoise, [&](auto word) { return text.starts_with(word); });
    const bool is_group = std::string_view("(<[").find(text[0]) != std::string_view::npos;
    size_t length = name.empty() || name.ends_with(':') ? operator_length(text) : 0;
    if (length) {
      name += text.substr(0, length);
    } else if (noise != kNoise.end() && (after_group || is_group)) {
      length = noise->size();
    } else if (is_group) {
      length = group_length(text);
      after_group = text[0] == '(';
    } else {
      length = 1;
      after_group = false;
      if (text[0] != ' ') {
        name += text[0];
      } else if (!text.starts_with(" <")) {
        name.clear();  // that was the return type
      }
    }
    text.remove_prefix(length);
  }
  return name;
}

}  // namespace

std::string function_name(std::string_view symbol) {
  std::string plain(symbol.substr(0, symbol.find_first_of(".@", 1)));
  const std::string whole = demangled(plain);
  if (whole == plain) return plain;
  const std::string name = without_types(whole);
  return name.empty() ? whole : name;
}

}  // namespace gpumemtrace::analyzer::symbols
