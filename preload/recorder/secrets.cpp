#include "preload/recorder/secrets.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace gpumemtrace::recorder {
namespace {

constexpr std::string_view kMask = "***", kBlanks = " \t\n";
constexpr std::array kSecretParts{"password", "passwd", "passphrase", "secret", "credential"};
constexpr std::array kSecretEndings{"token",     "key",  "authorization", "cookie",
                                    "signature", "auth", "pass",          "pwd"};
// In HTTP, a word before the credentials.
constexpr std::array kSchemes{"bearer ", "basic ", "token ", "apikey ", "api-key ", "key "};
// These also end other words, such as "compat".
constexpr std::array kSecretLastWords{"keys", "pw", "pat", "sig"};
constexpr std::array kTokenPrefixes{"hf_",         "sk-",    "ghp_",   "gho_",     "ghs_", "ghu_",
                                    "github_pat_", "glpat-", "AKIA",   "ASIA",     "AIza", "xoxb-",
                                    "xoxp-",       "eyJ",    "nvapi-", "wandb_v1_"};

bool is_capital(char letter) { return letter >= 'A' && letter <= 'Z'; }
bool is_small(char letter) { return letter >= 'a' && letter <= 'z'; }
bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_in_name(char letter) {
  return is_capital(letter) || is_small(letter) || is_digit(letter) || letter == '_' || letter == '-' ||
         letter == '.';
}

std::string in_small_letters(std::string_view text) {
  std::string small(text);
  for (char& letter : small) letter = is_capital(letter) ? static_cast<char>(letter | ' ') : letter;
  return small;
}

size_t length_of_scheme(std::string_view text) {
  for (const std::string_view scheme : kSchemes) {
    if (in_small_letters(text.substr(0, scheme.size())) == scheme) return scheme.size();
  }
  return 0;
}

// "hub_token" and "--apiKey" are, "tokenizer" and "max_new_tokens" are not.
bool is_secret_name(std::string_view name) {
  name = name.substr(0, name.find_last_not_of("0123456789_-") + 1);
  std::string last;
  for (size_t at = 0; at < name.size(); ++at) {
    const char letter = name[at];
    const bool is_letter = is_capital(letter) || is_small(letter);
    if (!is_letter || (is_capital(letter) && at > 0 && is_small(name[at - 1]))) last.clear();
    if (is_letter) last += static_cast<char>(letter | ' ');
  }
  if (last == "bypass") last.clear();
  const std::string whole = in_small_letters(name);
  return std::ranges::any_of(kSecretParts,
                             [&](const char* part) { return whole.find(part) != std::string::npos; }) ||
         std::ranges::any_of(kSecretEndings, [&](const char* ending) { return last.ends_with(ending); }) ||
         std::ranges::find(kSecretLastWords, last) != kSecretLastWords.end();
}

// A script such as hf_finetune_with_lora.py has no long run of letters and digits.
bool looks_like_token(std::string_view name) {
  constexpr size_t kShortestRun = 16, kShortestOfMixedCase = 40;
  size_t run = 0, longest = 0;
  for (const char letter : name) {
    run = is_capital(letter) || is_small(letter) || is_digit(letter) ? run + 1 : 0;
    longest = std::max(longest, run);
  }
  const bool is_mixed = std::ranges::count_if(name, is_capital) >= std::ssize(name) / 5;
  return (longest >= kShortestRun || (is_mixed && name.size() >= kShortestOfMixedCase)) &&
         std::ranges::any_of(kTokenPrefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

// One word, which may be a whole script: after `bash -c`, or JSON.
class Masking {
 public:
  Masking(std::string_view word, std::string& out) : rest_(word), word_(word), out_(out) {}

  // Returns whether the word names a secret that comes next.
  bool run() {
    word_.remove_prefix(keep_any("+~"));  // Hydra's
    while (!rest_.empty()) {
      if (rest_.starts_with("://")) {
        mask_login();
        continue;
      }
      const bool is_first = rest_.size() == word_.size();
      const std::string_view name =
          rest_.substr(0, std::ranges::find_if_not(rest_, is_in_name) - rest_.begin());
      looks_like_token(name) ? mask(name.size()) : keep(std::max<size_t>(name.size(), 1));
      const bool is_option = name.starts_with('-');
      const bool is_scheme = name == "Bearer" || name == "Basic";
      if (!is_scheme && !is_secret_name(name)) continue;
      // Lists of overrides have names such as WANDB.API_KEY.
      if (rest_.empty())
        return is_first && (is_option || is_scheme || name.find_first_of("._") != std::string_view::npos);
      mask_value(is_first, is_option || is_scheme);
    }
    return false;
  }

 private:
  void keep(size_t length) {
    out_ += rest_.substr(0, length);
    rest_.remove_prefix(std::min(length, rest_.size()));
  }
  void mask(size_t length) {
    if (length && !rest_.empty()) out_ += kMask;
    rest_.remove_prefix(std::min(length, rest_.size()));
  }
  size_t keep_any(std::string_view letters) {
    const size_t length = std::min(rest_.find_first_not_of(letters), rest_.size());
    keep(length);
    return length;
  }

  // scheme://user:password@host, where either can be the token, and a password can have a slash.
  void mask_login() {
    keep(3);
    constexpr size_t kLongestLogin = 2048;
    std::string_view url = rest_.substr(0, kLongestLogin);
    url = url.substr(0, url.find_first_of(kBlanks));
    const std::string_view authority = url.substr(0, url.find('/'));
    size_t at = authority.rfind('@');
    // What looks like a port may begin a password.
    if (at == std::string_view::npos && authority.find(':') != std::string_view::npos) at = url.find('@');
    if (at != std::string_view::npos) mask(at);
  }

  void mask_value(bool is_first, bool may_follow_blank) {
    keep_any("\\\"']");
    const size_t blanks = keep_any(kBlanks);
    if (rest_.starts_with("://")) return;
    const size_t signs = keep_any("=:");
    if (!signs && (!may_follow_blank || !blanks || rest_.starts_with("--"))) return;
    // The shell has taken the quotes of --password="two words".
    if (is_first && !blanks) return mask(rest_.size());
    keep_any(kBlanks);
    keep(length_of_scheme(rest_));
    if (rest_.starts_with('['))
      return mask(rest_.find(']') == std::string_view::npos ? rest_.size() : rest_.find(']') + 1);
    // In a script, the quote may itself be escaped.
    const size_t quote = rest_.starts_with('\\') ? 2 : 1;
    if (rest_.size() < quote || (rest_[quote - 1] != '"' && rest_[quote - 1] != '\''))
      return mask(rest_.find_first_of(" \t\n&;\"'"));
    const std::string_view closing = rest_.substr(0, quote);
    keep(quote);
    size_t end = 0;
    while (end < rest_.size() && !rest_.substr(end).starts_with(closing)) end += rest_[end] == '\\' ? 2 : 1;
    mask(end);
  }

  std::string_view rest_, word_;
  std::string& out_;
};

}  // namespace

std::string masked_command(const std::vector<std::string>& words) {
  std::string command;
  bool is_secret = false;
  for (const std::string& word : words) {
    command.append(command.empty() ? 0 : 1, ' ');
    if (std::exchange(is_secret, false) && !word.starts_with("--")) {
      command += kMask;
    } else {
      is_secret = Masking(word, command).run();
    }
  }
  return command;
}

}  // namespace gpumemtrace::recorder
