#include "trace/secret_rules.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

namespace gpumemtrace::secrets {
namespace {

template <class... Texts>
constexpr auto list_of(const Texts&... texts) {
  return std::array{std::string_view(texts)...};
}

constexpr auto kSecretParts =
    list_of("password", "passwd", "passphrase", "secret", "credential", "creds", "webhook");
// After one of those parts, these name where the secret is kept.
constexpr auto kPlaces = list_of("file", "path", "dir", "name", "env");
// They count at the end of a longer word too, as in PGPASS.
constexpr auto kAlwaysEndings = list_of("authorization", "cookie", "pwd");
constexpr auto kTokenEndings = list_of("token", "auth", "pass");
constexpr auto kKeyEndings = list_of("key", "signature");
// These also end other words, such as "compat".
constexpr auto kTokenWords = list_of("pw", "pat", "login", "jwt", "bearer", "cred");
constexpr auto kKeyWords = list_of("keys", "sig");
// These count before other words too, as in HF_TOKEN_READ.
constexpr auto kInnerEndings = list_of("token_", "tokens_", "key_", "keys_", "auth_", "pwd_");
constexpr auto kOrdinaryEndings = list_of("compass", "surpass");
// An option may be named after the service alone, as in `--wandb KEY`.
constexpr auto kServices = list_of("wandb", "comet", "neptune", "mlflow", "clearml", "swanlab", "hf", "hub",
                                   "huggingface", "kaggle", "openai", "anthropic", "gemini", "ngc", "github",
                                   "gitlab", "slack", "discord", "telegram", "aws", "azure", "api");
// What stands before "key" or "token" in a credential's name, and in a name of the model's own.
constexpr auto kOfCredentials =
    list_of("access", "private", "license", "ssh", "auth", "account", "encryption", "signing", "master",
            "app", "client", "subscription", "refresh", "db");
constexpr auto kOfModels =
    list_of("pad", "padding", "eos", "bos", "eot", "eod", "unk", "sep", "cls", "mask", "stop", "start", "end",
            "next", "last", "first", "second", "new", "special", "per", "image", "video", "audio", "lang",
            "class", "target", "placeholder", "initializer", "forward", "backward", "by", "prefix", "suffix",
            "warmup", "low", "high", "band");
// What stands before "key" when the value names a field.
constexpr auto kOfFields = list_of("sort", "metric", "label", "column", "feature", "text", "weight");
// Any other plain word after "pass" or "token" may be a password.
constexpr auto kStages =
    list_of("forward", "backward", "encode", "encoder", "decode", "decoder", "prefill", "generate", "sample",
            "sampling", "embedding", "attention", "warmup", "train", "training", "eval", "validation",
            "inference", "first", "second", "third");
constexpr auto kTokenPrefixes = list_of(
    "hf_", "api_org_", "sk-", "sk_live_", "sk_test_", "rk_live_", "ghp_", "gho_", "ghs_", "ghu_", "ghr_",
    "github_pat_", "glpat-", "AKIA", "ASIA", "AIza", "ya29.", "xoxb-", "xoxp-", "xoxa-", "xapp-", "eyJ",
    "nvapi-", "wandb_v1_", "gsk_", "xai-", "pplx-", "r8_", "pypi-", "npm_", "dckr_pat_", "lsv2_");
// The hosts of those webhooks whose address does not say what it is.
constexpr auto kNotifiers = list_of("api.telegram.org/", "hc-ping.com/", "ntfy.sh/", "maker.ifttt.com/");

bool is_among(const auto& list, std::string_view word) { return std::ranges::find(list, word) != list.end(); }

bool ends_with_any(const auto& list, std::string_view word) {
  return std::ranges::any_of(list, [&](std::string_view ending) { return word.ends_with(ending); });
}

// In small letters, with an underscore before each word: "--apiKey2" is "_api_key".
class Words {
 public:
  explicit Words(std::string_view name) {
    char before = 0;
    for (const char letter : name.substr(name.size() - std::min(name.size(), kLongestChecked))) {
      if (is_letter(letter)) {
        if (!is_letter(before) || (is_capital(letter) && is_small(before))) text_ += '_';
        text_ += static_cast<char>(letter | ' ');
      }
      before = letter;
    }
  }

  std::string_view last() const { return last_of(text_); }
  bool has_any(const auto& parts) const {
    const std::string ended = text_ + '_';
    return std::ranges::any_of(parts, [&](auto part) { return ended.find(part) != std::string::npos; });
  }

  // The word before "key" or "token", which may be joined to it. Nothing if the name has no such ending.
  std::optional<std::string_view> word_before(const auto& endings, const auto& words) const {
    const auto ending = std::ranges::find_if(endings, [&](auto text) { return text_.ends_with(text); });
    if (ending == endings.end() && !is_among(words, last())) return std::nullopt;
    std::string_view rest = text_;
    rest.remove_suffix(ending == endings.end() ? last().size() : ending->size());
    if (rest.ends_with('_')) rest.remove_suffix(1);
    return last_of(rest);
  }

 private:
  static std::string_view last_of(std::string_view text) { return text.substr(text.rfind('_') + 1); }

  std::string text_;
};

Secrecy secrecy_by_ending(const Words& words, Secrecy of_plain_token, Secrecy of_plain_key) {
  if (ends_with_any(kAlwaysEndings, words.last())) return Secrecy::kAlways;
  if (ends_with_any(kOrdinaryEndings, words.last())) return Secrecy::kIfRandom;
  const auto of_token = words.word_before(kTokenEndings, kTokenWords);
  const auto kind = of_token ? of_token : words.word_before(kKeyEndings, kKeyWords);
  if (!kind && is_among(kServices, words.last())) return Secrecy::kIfRandomOrLong;
  if (!kind) return words.has_any(kInnerEndings) ? Secrecy::kIfRandom : Secrecy::kNever;
  if (is_among(kOfCredentials, *kind) || is_among(kServices, *kind)) return Secrecy::kAlways;
  if (is_among(kOfModels, *kind)) return Secrecy::kIfRandomOrLong;
  if (of_token) return of_plain_token;
  return is_among(kOfFields, *kind) ? Secrecy::kIfRandom : of_plain_key;
}

// As curl has them. Its -u may follow other flags, as in -sSu.
bool takes_login(std::string_view option) {
  if (option == "--user" || option == "--proxy-user" || option == "-U") return true;
  return option.starts_with('-') && option.ends_with('u') &&
         option.find_first_not_of("sSfLkvi", 1) == option.size() - 1;
}

// Neither a URL nor Docker's 1000:1000.
bool is_login(std::string_view value) {
  const size_t colon = value.find(':');
  return colon != std::string_view::npos && !value.substr(colon).starts_with("://") &&
         value.find_first_not_of("0123456789:") != std::string_view::npos;
}

// Where a word written by a person would end: "GPT2Model" has two such places.
size_t count_breaks(std::string_view run) {
  size_t breaks = 0;
  for (size_t at = 1; at < run.size(); ++at)
    breaks += is_digit(run[at]) != is_digit(run[at - 1]) || (is_capital(run[at]) && is_small(run[at - 1]));
  return breaks;
}

// Visits the runs of letters and digits. In the pattern that similar phases share, digits have become #.
void for_each_run(std::string_view text, auto visit) {
  for (size_t begin = 0, end = 0; end <= text.size(); ++end) {
    if (end < text.size() && (is_alphanumeric(text[end]) || text[end] == '#')) continue;
    visit(text.substr(begin, end - begin));
    begin = end + 1;
  }
}

bool all_runs(std::string_view text, auto is_wanted) {
  bool all = true;
  for_each_run(text, [&](std::string_view run) { all = all && is_wanted(run); });
  return all;
}

std::string_view longest_run(std::string_view text) {
  std::string_view longest;
  for_each_run(text, [&](std::string_view run) {
    if (run.size() > longest.size()) longest = run;
  });
  return longest;
}

// Longer than the words of a file's or a model's name.
constexpr size_t kLongRun = 16;

bool looks_random(std::string_view value) {
  constexpr size_t kShortestRun = 8, kMostBreaksInName = 3;
  const std::string_view run = longest_run(value);
  if (run.size() >= kLongRun) return true;
  // Then it is a path, or a model's name on a hub.
  if (run.size() < kShortestRun || value.find('/') != std::string_view::npos) return false;
  const auto are_capitals = [](char one, char next) { return is_capital(one) && is_capital(next); };
  return count_breaks(run) > kMostBreaksInName ||
         (std::ranges::adjacent_find(run, are_capitals) != run.end() &&
          !std::ranges::all_of(run, is_capital));
}

// Few random letters pass, which matters for a token that was cut to another length than its own.
bool can_be_spoken(std::string_view word) {
  constexpr size_t kMostConsonants = 4, kMostLettersForVowel = 5;
  size_t in_a_row = 0, vowels = 0;
  char before = 0;
  for (const char letter : word) {
    const bool is_vowel = std::string_view("aeiouyAEIOUY").find(letter) != std::string_view::npos;
    const bool needs_vowel = std::string_view("jqvzJQVZ").find(before) != std::string_view::npos;
    vowels += is_vowel;
    in_a_row = is_vowel ? 0 : in_a_row + 1;
    if (in_a_row > kMostConsonants || (needs_vowel && !is_vowel)) return false;
    before = letter;
  }
  return vowels * kMostLettersForVowel >= word.size();
}

// Mostly words in camel case, with few abbreviations between them: GPT2LMHeadModel.
bool is_camel_case(std::string_view run) {
  constexpr size_t kShortestWord = 3, kLeastInWordsOfTen = 6, kLeastMeanLength = 4;
  size_t words = 0, in_words = 0;
  for (size_t begin = 0, end = 1; begin < run.size(); begin = end++) {
    while (end < run.size() && is_small(run[end])) ++end;
    const std::string_view word = run.substr(begin, end - begin);
    if (!is_letter(word[0]) || word.size() < kShortestWord) continue;
    if (!can_be_spoken(word)) return false;
    ++words;
    in_words += word.size();
  }
  return words > 1 && in_words >= words * kLeastMeanLength &&
         in_words * 10 >= run.size() * kLeastInWordsOfTen;
}

bool reads_as_name(std::string_view text) {
  return std::ranges::any_of(text, is_capital) && is_camel_case(longest_run(text)) &&
         all_runs(text, [](std::string_view run) { return is_camel_case(run) || !looks_random(run); });
}

// Names have these prefixes too, for Hugging Face and for a LoRA's rank. A real token's length decides.
bool is_name_after(std::string_view prefix, std::string_view body) {
  const size_t real_length = prefix == "hf_" ? 34 : prefix == "r8_" ? 37 : 0;
  return real_length && reads_as_name(body) &&
         all_runs(body, [&](std::string_view run) { return run.size() != real_length; });
}

}  // namespace

Secrecy secrecy_of(std::string_view name) {
  if (name.size() < 2) return Secrecy::kNever;
  if (takes_login(name)) return Secrecy::kIfLogin;
  // The rest is an object's name, or that of a file such as secrets.py.
  const size_t field = name.rfind('.') + 1;
  const Words words(name.substr(field));
  if (words.has_any(kSecretParts))
    return is_among(kPlaces, words.last()) ? Secrecy::kNever : Secrecy::kAlways;
  return secrecy_by_ending(field ? Words(name) : words, Secrecy::kUnlessShort, Secrecy::kIfRandomOrLong);
}

Secrecy secrecy_of_option(std::string_view name) {
  if (takes_login(name)) return Secrecy::kIfLogin;
  const Words words(name);
  if (words.has_any(kSecretParts)) return Secrecy::kAlways;
  return secrecy_by_ending(words, Secrecy::kAlways, Secrecy::kAlways);
}

bool is_secret(Secrecy secrecy, std::string_view value) {
  constexpr size_t kShortestToken = 6;
  if (secrecy == Secrecy::kNever || secrecy == Secrecy::kAlways) return secrecy == Secrecy::kAlways;
  value = value.substr(0, kLongestChecked);
  if (secrecy == Secrecy::kIfLogin) return is_login(value);
  value = value.substr(0, value.find_first_of(",()"));  // as in f(token=True)
  // A vocabulary's special token, or a sentence.
  if (value.starts_with('<') || value.find(' ') != std::string_view::npos) return false;
  // In brackets is a list, or a special token such as [MASK].
  if (secrecy == Secrecy::kIfRandom || value.starts_with('['))
    return looks_random(value) && !reads_as_name(value);
  if (secrecy == Secrecy::kIfRandomOrLong) return looks_random(value);
  return value.size() >= kShortestToken && std::ranges::any_of(value, is_letter) &&
         !all_runs(value, [](std::string_view run) { return is_among(kStages, run); });
}

// A script such as hf_finetune_with_lora.py has no long run of letters and digits.
size_t known_token_length(std::string_view text) {
  static constexpr auto kInitials = [] {
    std::array<uint64_t, 256> seconds{};
    for (const std::string_view prefix : kTokenPrefixes)
      seconds[static_cast<uint8_t>(prefix[0])] |= uint64_t{1} << (prefix[1] & 63);
    return seconds;
  }();
  constexpr size_t kShortestOfMixedCase = 40, kShortestCut = 6;
  // The rest of the text is then the key.
  if (text.starts_with("-----BEGIN ") &&
      text.substr(0, kLongestChecked).find("PRIVATE KEY") != std::string_view::npos)
    return text.size();
  if (text.size() < 2 || !(kInitials[static_cast<uint8_t>(text[0])] >> (text[1] & 63) & 1)) return 0;
  const auto prefix = std::ranges::find_if(kTokenPrefixes, [&](auto one) { return text.starts_with(one); });
  if (prefix == kTokenPrefixes.end()) return 0;
  const auto length_in = [](std::string_view all) -> size_t {
    return std::ranges::find_if(all, [](char one) { return !is_in_name(one) && one != '#'; }) - all.begin();
  };
  const std::string_view token = text.substr(0, length_in(text.substr(0, kLongestChecked)));
  const std::string_view body = token.substr(prefix->size()), run = longest_run(token);
  const bool is_mixed = std::ranges::count_if(token, is_capital) >= std::ssize(token) / 5 &&
                        std::ranges::any_of(body, is_small);
  // Long names, keys and lines are cut before they get here.
  const bool is_cut = token.size() == text.size() || token.ends_with("...");
  const bool is_token = run.size() >= kLongRun || (is_mixed && token.size() >= kShortestOfMixedCase) ||
                        (is_cut && is_mixed && body.size() >= kShortestCut && looks_random(body));
  return is_token && !is_name_after(*prefix, body) ? length_in(text) : 0;
}

// Random text has a break at 45% of its places, and a long class name at some 20%.
bool is_key_by_itself(std::string_view run) {
  constexpr size_t kShortest = 30, kLeastBreaksInTen = 3;
  return run.size() >= kShortest && count_breaks(run) * 10 >= run.size() * kLeastBreaksInTen &&
         std::ranges::any_of(run, is_capital) && std::ranges::any_of(run, is_small);
}

size_t find_webhook_secret(std::string_view url) {
  for (const std::string_view host : kNotifiers) {
    if (url.starts_with(host)) return host.size();
  }
  constexpr auto kWords = list_of("hook", "hooks", "webhook", "webhooks");
  for (size_t begin = 0, end = 0; (end = url.find_first_of("./", begin)) != std::string_view::npos;
       begin = end + 1) {
    if (!is_among(kWords, url.substr(begin, end - begin))) continue;
    const size_t slash = url.find('/', end);
    return slash == std::string_view::npos ? slash : slash + 1;
  }
  return std::string_view::npos;
}

}  // namespace gpumemtrace::secrets
