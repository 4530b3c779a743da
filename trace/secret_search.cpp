#include "trace/secret_search.h"

#include <algorithm>
#include <array>

namespace gpumemtrace::secrets {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

size_t leading(std::string_view text, auto is_wanted) {
  return std::ranges::find_if_not(text, is_wanted) - text.begin();
}

// Removes those of the letters that begin the text, and returns them.
std::string_view take_any(std::string_view& text, std::string_view letters) {
  const std::string_view taken =
      text.substr(0, leading(text, [&](char letter) { return std::ranges::count(letters, letter) > 0; }));
  text.remove_prefix(taken.size());
  return taken;
}

// In HTTP, a word before the credentials.
size_t length_of_scheme(std::string_view text) {
  for (const std::string_view scheme : {"bearer ", "basic ", "token ", "apikey ", "api-key ", "key "}) {
    const auto is_same = [](char one, char small) { return (one | ' ') == small; };
    if (std::ranges::equal(text.substr(0, scheme.size()), scheme, is_same)) return scheme.size();
  }
  return 0;
}

// A list, what stands between quotes, or a word.
std::string_view value_at(std::string_view text) {
  if (text.starts_with('[')) return text.substr(0, std::min(text.find(']'), text.size()) + 1);
  // In a script, the quote may itself be escaped.
  const size_t quote = text.starts_with('\\') ? 2 : 1;
  if (text.size() < quote || (text[quote - 1] != '"' && text[quote - 1] != '\''))
    return text.substr(0, text.find_first_of(" \t\n&;\"'"));
  size_t end = quote;
  while (end < text.size() && !text.substr(end).starts_with(text.substr(0, quote)))
    end += text[end] == '\\' ? 2 : 1;
  return text.substr(quote, end - quote);
}

// For a value that follows a blank, with no sign between.
Secrecy secrecy_before_blank(std::string_view name, bool is_command) {
  if (name == "Bearer") return Secrecy::kAlways;
  if (name == "Basic" || name == "login") return Secrecy::kIfRandomOrLong;
  if (!name.starts_with('-')) return Secrecy::kNever;
  return is_command ? secrecy_of_option(name) : secrecy_of(name);
}

// A call or an index, as in code that was commented out. Without blanks or a dot, it may be a password.
bool is_expression(std::string_view value, bool has_blank) {
  const std::string_view name = value.substr(0, leading(value, is_in_name));
  return value.find_first_of("([") == name.size() && (has_blank || name.find('.') != kNowhere);
}

class TextSearch {
 public:
  TextSearch(std::string_view text, Text kind, Found& found)
      : text_(text), rest_(text), kind_(kind), found_(found) {}

  void run() {
    take_any(rest_, "+~");  // Hydra's
    const size_t whole = rest_.size();
    while (!rest_.empty()) {
      const std::string_view before = rest_;
      if (is_in_name(rest_[0])) {
        pass_name();
        if (kind_ != Text::kPath)
          pass_value(before.substr(0, before.size() - rest_.size()), before.size() == whole);
      } else if (rest_.starts_with("://")) {
        pass_url();
      } else {
        rest_.remove_prefix(1);
      }
    }
  }

 private:
  bool is_command() const { return kind_ == Text::kCommand || kind_ == Text::kWord; }
  bool stands_for_value(std::string_view value) const {
    return kind_ == Text::kLiteral && is_placeholder(value);
  }

  void add(std::string_view secret) {
    if (!secret.empty()) found_.push_back(secret);
    rest_.remove_prefix(secret.data() + secret.size() - rest_.data());
  }

  // A token may begin at any of its words.
  void pass_name() {
    while (!rest_.empty() && is_in_name(rest_[0])) {
      const std::string_view run = rest_.substr(0, leading(rest_, is_alphanumeric));
      if (const size_t length = known_token_length(rest_)) {
        add(rest_.substr(0, length));
      } else if (kind_ != Text::kPath && is_key_by_itself(run)) {
        add(run);
      } else {
        rest_.remove_prefix(std::max<size_t>(run.size(), 1));
      }
    }
  }

  // scheme://user:password@host, where either can be the token, and a password can have a slash.
  void pass_url() {
    rest_.remove_prefix(3);
    std::string_view url = rest_.substr(0, rest_.find("://"));
    url = url.substr(0, url.find_first_of(" \t\n\""));
    const std::string_view authority = url.substr(0, url.find('/'));
    const size_t colon = authority.find(':');
    size_t at = authority.rfind('@');
    // What looks like a port may begin a password.
    if (at == kNowhere && colon != kNowhere) at = url.find('@');
    if (at != kNowhere) {
      const std::string_view login = url.substr(0, at);
      if (!stands_for_value(login.substr(login.find(':') + 1))) add(login);
      url.remove_prefix(at + 1);
    } else if (colon != kNowhere && authority.size() == rest_.size() &&
               is_cut_password(url.substr(colon + 1))) {
      return add(url);
    }
    url = url.substr(0, url.find('\''));
    const size_t secret = find_webhook_secret(url);
    if (secret != kNowhere && !stands_for_value(url.substr(secret))) add(url.substr(secret));
  }

  // Long names, keys and lines are cut before they get here, perhaps before the @.
  bool is_cut_password(std::string_view port) const {
    return !is_command() && std::ranges::any_of(port, is_letter) && port.find_first_of("{$%<") != 0 &&
           !port.ends_with(']') && port.find(':') == kNowhere;
  }

  void pass_value(std::string_view name, bool is_first) {
    std::string_view after = rest_;
    take_any(after, "\\\"']");
    const bool has_blank = !take_any(after, " \t\n").empty();
    if (after.starts_with("://") || after.starts_with("::")) return;
    const std::string_view sign = take_any(after, "=:");
    if (sign.empty() && (!has_blank || after.starts_with("--"))) return;
    const bool is_in_query =
        name.data() != text_.data() && (name.data()[-1] == '?' || name.data()[-1] == '&');
    Secrecy secrecy = sign.empty()                  ? secrecy_before_blank(name, is_command())
                      : is_command() || is_in_query ? secrecy_of_option(name)
                                                    : secrecy_of(name);
    if (sign == ":" && name.starts_with("-u")) secrecy = Secrecy::kAlways;  // curl -uname:password
    if (secrecy == Secrecy::kNever) return;
    // The shell has taken the quotes of --password="two words".
    if (kind_ == Text::kWord && is_first && !has_blank && is_secret(secrecy, after)) return add(after);
    // "first token: prefill" is prose.
    if (secrecy == Secrecy::kUnlessShort && sign == ":" && after.size() > 1 && after[0] == ' ' &&
        is_letter(after[1]))
      secrecy = Secrecy::kIfRandomOrLong;
    take_any(after, " \t\n");
    after.remove_prefix(length_of_scheme(after));
    if (after.starts_with("***,") || after.starts_with("***}")) return;  // it was a list
    const std::string_view checked = value_at(after.substr(0, kLongestChecked));
    if (secrecy == Secrecy::kUnlessShort && kind_ == Text::kLiteral && checked.data() == after.data() &&
        is_expression(checked, has_blank))
      secrecy = Secrecy::kIfRandomOrLong;
    const size_t hidden = secrecy == Secrecy::kIfLogin ? checked.find(':') + 1 : 0;
    if (is_secret(secrecy, checked) && !stands_for_value(checked.substr(hidden))) add(value_at(after));
  }

  std::string_view text_, rest_;
  Text kind_;
  Found& found_;
};

}  // namespace

void search_text(std::string_view text, Text kind, Found& found) { TextSearch(text, kind, found).run(); }

Secrecy secrecy_after(std::string_view word) {
  take_any(word, "+~");
  if (!std::ranges::all_of(word, is_in_name)) return Secrecy::kNever;
  // Lists of overrides have names such as WANDB.API_KEY.
  const bool is_override = word.find_first_of("._") != kNowhere && !word.ends_with(".py");
  return is_override ? secrecy_of_option(word) : secrecy_before_blank(word, true);
}

// A value may end before the closing brace does, at a quote or a blank.
bool is_placeholder(std::string_view value) {
  return value == "%s" || (value.size() > 1 && value[0] == '{' && (is_letter(value[1]) || value[1] == '}'));
}

}  // namespace gpumemtrace::secrets
