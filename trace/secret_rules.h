// Which names announce a secret, and which text is one by its shape. docs/reference/promises.md has examples.
#pragma once
#include <cstdint>
#include <string_view>

namespace gpumemtrace::secrets {

// Whatever the job's locale is.
constexpr bool is_capital(char letter) { return letter >= 'A' && letter <= 'Z'; }
constexpr bool is_small(char letter) { return letter >= 'a' && letter <= 'z'; }
constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool is_letter(char letter) { return is_small(static_cast<char>(letter | ' ')); }
constexpr bool is_alphanumeric(char letter) { return is_letter(letter) || is_digit(letter); }
constexpr bool is_in_name(char letter) {
  return is_alphanumeric(letter) || letter == '_' || letter == '-' || letter == '.';
}

// No more of a name or a value is checked, which keeps masking linear in the text.
constexpr size_t kLongestChecked = 128;

// When the value of a name is a secret. Models have keys and tokens too, so those need a look at the value.
enum class Secrecy : uint8_t {
  kNever,
  kIfLogin,         // user:password
  kIfRandom,        // which numberOfTokensInBatch is not
  kIfRandomOrLong,  // as MyOwnSigningPhrase is
  kUnlessShort,
  kAlways,
};

// For a variable, a field or a label.
Secrecy secrecy_of(std::string_view name);
// For a command or a URL's query, where a plain `key` is more often a secret.
Secrecy secrecy_of_option(std::string_view name);

bool is_secret(Secrecy secrecy, std::string_view value);

// The length of the token with a well-known prefix that begins the text, or 0.
size_t known_token_length(std::string_view text);

// Whether letters and digits are a key under any name. A commit's hash is not: it has only one case.
bool is_key_by_itself(std::string_view run);

// Where the secret part begins in a URL that has lost its scheme, or npos if it is no webhook's.
size_t find_webhook_secret(std::string_view url);

}  // namespace gpumemtrace::secrets
