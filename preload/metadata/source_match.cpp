#include "preload/metadata/source_match.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>
#include <set>

namespace gpumemtrace::recorder {
namespace {

using stacks::Code;
using Lines = std::span<const std::string_view>;

bool is_decimal(char letter) { return letter >= '0' && letter <= '9'; }
bool is_in_word(char letter) {
  return is_decimal(letter) || letter == '_' || ((letter | ' ') >= 'a' && (letter | ' ') <= 'z');
}

bool is_one_of(std::string_view letters, char letter) {
  return letters.find(letter) != std::string_view::npos;
}

std::string_view line_at(Lines lines, int64_t number) {
  return number >= 1 && number <= std::ssize(lines) ? lines[number - 1] : "";
}

// What the compiler adds, or renames within a class.
bool is_generated(std::string_view name) {
  return name.empty() || name == "AssertionError" || name.find("__") != std::string_view::npos ||
         !std::ranges::all_of(name, is_in_word);
}

bool has_word(std::string_view line, std::string_view word) {
  for (size_t at = line.find(word); at != std::string_view::npos; at = line.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || !is_in_word(line[at - 1])) && (end == line.size() || !is_in_word(line[end]))) return true;
  }
  return false;
}

// The value of a number, or of a product such as `3 << 20` or `4 * 2**20`, which the compiler works out.
std::optional<double> value_of(std::string_view text) {
  std::string rest(text);
  std::erase_if(rest, [](char letter) { return letter == ' ' || letter == '_'; });
  if (text.empty() || !is_decimal(text[0])) return std::nullopt;
  double product = 1, factor = 0, next = 0;
  const char* const end = rest.data() + rest.size();
  auto read = std::from_chars(rest.data(), end, factor);
  while (read.ec == std::errc() && read.ptr != end) {
    const std::string_view tail(read.ptr, end);
    const bool is_power = tail.starts_with("**"), is_shift = tail.starts_with("<<");
    const size_t sign = is_power || is_shift ? 2 : 1;
    if ((sign == 1 && tail[0] != '*') || tail.size() == sign || !is_decimal(tail[sign])) return std::nullopt;
    read = std::from_chars(read.ptr + sign, end, next);
    if ((is_power || is_shift) && read.ptr != end && *read.ptr == '*') return std::nullopt;
    if (!is_power) product *= factor;
    factor = is_power ? std::pow(factor, next) : is_shift ? std::exp2(next) : next;
  }
  constexpr double kLargestExact = 0x1p53;
  return read.ec == std::errc() && product * factor < kLargestExact ? std::optional(product * factor)
                                                                    : std::nullopt;
}

// False if the line has numbers, and none of them, alone or in a product, gives this one.
bool may_give(std::string_view line, double number) {
  bool has_numbers = false;
  for (size_t at = 0; at < line.size(); ++at) {
    if (!is_decimal(line[at]) || (at > 0 && is_in_word(line[at - 1]))) continue;
    has_numbers = true;
    const std::string_view rest = line.substr(at, stacks::kLongestCopiedString);
    const std::string_view arithmetic = rest.substr(0, rest.find_first_not_of("0123456789._ebox*<>+-/%|() "));
    const auto value = value_of(arithmetic.substr(0, arithmetic.find_last_of("0123456789") + 1));
    double alone = 0;
    std::from_chars(rest.data(), rest.data() + rest.size(), alone);
    if (!value || *value == std::abs(number) || alone == std::abs(number)) return true;
  }
  return !has_numbers;
}

// Before Python 3.11, instructions never change, and these have kept their numbers. The line table has pairs
// of a length and a change of line (Objects/lnotab_notes.txt in CPython).
bool has_instructions_on_their_lines(const Code& code, Lines lines) {
  constexpr uint8_t kStoreName = 90, kLoadConstant = 100, kLoadName = 101, kLoadAttribute = 106,
                    kLoadGlobal = 116, kLoadFast = 124, kStoreFast = 125, kExtendedArgument = 144,
                    kLoadMethod = 160;
  constexpr int8_t kNoLine = -128;
  // An attribute has the line where its whole expression begins.
  constexpr int kLongestExpression = 30;
  const auto has_operand = [&](uint8_t operation, size_t index, int64_t line) {
    // An import loads a 0 of its own.
    if (operation == kLoadConstant && index < code.numbers.size() && code.numbers[index].value_or(0) != 0)
      return may_give(line_at(lines, line), code.numbers[index].value_or(0));
    const bool is_local = operation == kLoadFast || operation == kStoreFast;
    const bool is_attribute = operation == kLoadAttribute || operation == kLoadMethod;
    if (!is_local && !is_attribute && operation != kStoreName && operation != kLoadName &&
        operation != kLoadGlobal)
      return true;
    const std::vector<std::string>& names = is_local ? code.locals : code.names;
    if (index >= names.size() || is_generated(names[index]) || has_word(line_at(lines, line), names[index]))
      return true;
    // A store has the line of any part of its statement, such as a decorator or the last of a handler.
    const bool is_store = operation == kStoreFast || operation == kStoreName;
    // So has a name within an f-string of several lines.
    if (!is_store && !is_attribute && !has_word(line_at(lines, line), "f")) return false;
    for (int64_t near = line - kLongestExpression; near < line + kLongestExpression; ++near) {
      if (has_word(line_at(lines, near), names[index])) return true;
    }
    return false;
  };
  int64_t line = code.first_line;
  size_t offset = 0, end = 0, argument = 0;
  const auto check_up_to = [&](size_t last, bool has_line) {
    for (; offset < last && offset + 1 < code.bytecode.size(); offset += 2) {
      const auto operation = static_cast<uint8_t>(code.bytecode[offset]);
      argument = argument << 8 | static_cast<uint8_t>(code.bytecode[offset + 1]);
      if (has_line && !has_operand(operation, argument, line)) return false;
      if (operation != kExtendedArgument) argument = 0;
    }
    return true;
  };
  for (size_t at = 0; at + 1 < code.line_table.size(); at += 2) {
    end += static_cast<uint8_t>(code.line_table[at]);
    const auto change = static_cast<int8_t>(code.line_table[at + 1]);
    const bool changes_first = code.minor == 10, has_line = !changes_first || change != kNoLine;
    if (changes_first && has_line) line += change;
    if (!check_up_to(end, has_line)) return false;
    if (!changes_first) line += change;
  }
  return check_up_to(code.bytecode.size(), true);
}

// Columns count bytes from 0, and the end is past the last.
struct Span {
  int64_t line = 0, end_line = 0, column = -1, end_column = -1;
};

// From Python 3.11 (InternalDocs/code_objects.md in CPython). Those without columns are left out.
std::vector<Span> spans_of(const Code& code) {
  constexpr int kFirstOneLine = 10, kNoColumns = 13, kLong = 14;
  size_t at = 0;
  const auto byte = [&]() -> int64_t {
    return at < code.line_table.size() ? static_cast<uint8_t>(code.line_table[at++]) : 0;
  };
  const auto number = [&] {
    int64_t value = 0, part = 0x40;
    for (int shift = 0; shift < 36 && (part & 0x40); shift += 6) value |= ((part = byte()) & 0x3f) << shift;
    return value;
  };
  std::vector<Span> spans;
  for (int64_t line = code.first_line; at < code.line_table.size();) {
    const int64_t form = byte() >> 3 & 15;
    Span span;
    if (form < kFirstOneLine) {
      const int64_t columns = byte(), column = form * 8 + (columns >> 4 & 7);
      span = {line, line, column, column + (columns & 15)};
    } else if (form < kNoColumns) {
      line += form - kFirstOneLine;
      span = {line, line, byte(), byte()};
    } else if (form <= kLong) {
      const int64_t change = number();
      line += change & 1 ? -(change >> 1) : change >> 1;
      if (form == kLong) span = {line, line + number(), number() - 1, number() - 1};
    }
    const bool is_empty = span.line == span.end_line && span.column >= span.end_column;
    if (span.line > 0 && span.column >= 0 && span.end_column > 0 && !is_empty) spans.push_back(span);
  }
  return spans;
}

class Vocabulary {
 public:
  explicit Vocabulary(const Code& code) : code_(code) {
    for (const auto& number : code.numbers) {
      if (number) numbers_.insert(*number);
    }
    for (const auto* words : {&code.names, &code.locals, &code.strings})
      words_.insert(words->begin(), words->end());
  }

  // False for a name, a number or a plain string that the code does not have.
  bool allows(std::string_view expression) const {
    if (const auto value = value_of(expression)) {
      // From 3.14 such a number is part of its instruction.
      constexpr int kLargestInline = 255;
      return numbers_.contains(*value) || (code_.minor >= 14 && *value <= kLargestInline);
    }
    // An annotation may be kept as text.
    if (std::ssize(expression) > stacks::kLongestCopiedString || words_.contains(expression)) return true;
    if (expression[0] == '"' || expression[0] == '\'') {
      const std::string_view text = expression.substr(1, expression.size() - 2);
      return expression.back() != expression[0] || !std::ranges::all_of(text, is_in_word) ||
             words_.contains(text);
    }
    const std::string_view name = expression.substr(expression.rfind('.') + 1);
    constexpr std::array kKeywords{"None",     "True",   "False", "pass",  "break",
                                   "continue", "return", "raise", "yield", "_"};
    // A statement or a lambda can end with a name that is another code object's.
    // A generator expression points at what it iterates over, which its caller has evaluated.
    return is_generated(name) || words_.contains(".0") || is_decimal(name[0]) || words_.contains(name) ||
           expression.find_first_of(" :") != std::string_view::npos || std::ranges::count(kKeywords, name);
  }

 private:
  const Code& code_;
  std::set<std::string_view> words_;
  std::set<double> numbers_;
};

bool splits_a_word(std::string_view line, size_t column) {
  return column > 0 && column < line.size() && is_in_word(line[column - 1]) && is_in_word(line[column]);
}

// Columns count the bytes of UTF-8, which the file need not be.
bool has_columns_that_hold(std::string_view line) {
  return std::ranges::none_of(line, [](char letter) { return letter & 0x80; });
}

bool fits(const Span& span, Lines lines, const Vocabulary& vocabulary) {
  const std::string_view first = line_at(lines, span.line), last = line_at(lines, span.end_line);
  if (!has_columns_that_hold(first) || !has_columns_that_hold(last)) return true;
  if (span.column >= std::ssize(first) || span.end_column > std::ssize(last)) return false;
  // The plain text between the fields of an f-string.
  const char before = span.column ? first[span.column - 1] : ' ';
  const char after = span.end_column < std::ssize(last) ? last[span.end_column] : ' ';
  if (is_one_of("\"'}", before) || is_one_of("\"'{", after) || (before == ':' && after == '}') ||
      first[span.column] == '{' || first.ends_with(R"(""")"))
    return true;
  if (first[span.column] == ' ' || last[span.end_column - 1] == ' ' || splits_a_word(first, span.column) ||
      splits_a_word(last, span.end_column))
    return false;
  return span.line != span.end_line ||
         vocabulary.allows(first.substr(span.column, span.end_column - span.column));
}

// As when `total += loss` has become `total += loss.item()`.
bool goes_on_after(std::string_view line, size_t column) {
  std::string_view rest = line.substr(std::min(column, line.size()));
  rest = rest.substr(0, rest.find('#'));
  const size_t first = rest.find_first_not_of(' '), last = rest.find_last_not_of(' ');
  if (first == std::string_view::npos || !is_one_of(".([+-*/@", rest[first])) return false;
  const auto count = [&](std::string_view letters) {
    return std::ranges::count_if(rest, [&](char letter) { return is_one_of(letters, letter); });
  };
  // What is left open is part of an instruction that ends on a later line.
  return count("([{") == count(")]}") && count("\"'") % 2 == 0 &&
         (is_in_word(rest[last]) || is_one_of(")]", rest[last]));
}

bool has_instructions_in_their_columns(const Code& code, Lines lines) {
  const Vocabulary vocabulary(code);
  std::map<int64_t, int64_t> last_columns;
  for (const Span& span : spans_of(code)) {
    if (!fits(span, lines, vocabulary)) return false;
    last_columns[span.end_line] = std::max(last_columns[span.end_line], span.end_column);
  }
  if (last_columns.empty()) return false;
  // A lambda or a comprehension is only a part of its lines.
  if (code.name.starts_with('<') && code.name != "<module>") return true;
  return std::ranges::none_of(last_columns, [&](const auto& last) {
    const std::string_view line = line_at(lines, last.first);
    return has_columns_that_hold(line) && goes_on_after(line, last.second);
  });
}

}  // namespace

bool is_source_of(const Code& code, Lines lines) {
  const std::string_view head = line_at(lines, code.first_line);
  if (std::ranges::all_of(code.name, is_in_word) && !code.name.empty() && !has_word(head, code.name) &&
      !is_one_of(head, '@'))
    return false;
  return code.bytecode.empty() ? has_instructions_in_their_columns(code, lines)
                               : has_instructions_on_their_lines(code, lines);
}

}  // namespace gpumemtrace::recorder
