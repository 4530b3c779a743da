#include "analyzer/command/gpus.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <regex>

#include "analyzer/model/quantities.h"
#include "simulator/machine/architecture.h"
#include "trace/environment.h"
#include "trace/sizes.h"

namespace gpumemtrace::analyzer {
namespace {

constexpr int kMostGpus = 999999;  // of which all but one host's are only played
constexpr size_t kLongestGpuText = 64;

// docs/reference/cards.md says where the figures come from.
constexpr Card kCards[] = {
    {"T4", 16, 14912, 75, 40},       {"V100", 16, 16130, 70, 80},      {"V100", 32, 32494, 70, 80},
    {"A10", 24, 22731, 86, 72},      {"A10G", 24, 22587, 86, 80},      {"A40", 48, 45467, 86, 84},
    {"A100", 40, 40339, 80, 108},    {"A100", 80, 81151, 80, 108},     {"L4", 24, 22565, 89, 58},
    {"L40", 48, 45467, 89, 142},     {"L40S", 48, 45467, 89, 142},     {"H100", 80, 81079, 90, 132},
    {"H200", 141, 143156, 90, 132},  {"B200", 180, 182631, 100, 148},  {"RTX-A6000", 48, 48676, 86, 84},
    {"RTX-3090", 24, 24121, 86, 82}, {"RTX-4090", 24, 24080, 89, 128}, {"RTX-5090", 32, 32109, 120, 170}};

std::regex any_case(const char* pattern) { return std::regex(pattern, std::regex::icase); }

// Without the words that do not tell one card's memory from another's: "NVIDIA A100-SXM4-40GB" is "a10040".
std::string card_key(const std::string& name) {
  static const std::regex kNoise = any_case(R"(nvidia|tesla|geforce|rtx|pci-?e|(sxm|hbm)(\de?(?!\d))?)");
  static const std::regex kUnit = any_case(R"((\d)g(i?b)?$)"), kGaps("[ _-]");
  std::string key = std::regex_replace(std::regex_replace(name, kNoise, " "), kGaps, "");
  std::ranges::transform(key, key.begin(), [](unsigned char letter) { return tolower(letter); });
  // The G of an A10G is no unit.
  const bool is_model = std::ranges::any_of(kCards, [&](const Card& card) {
    return key.size() == strlen(card.model) && strcasecmp(key.c_str(), card.model) == 0;
  });
  return is_model ? key : std::regex_replace(key, kUnit, "$1");
}

const Card* find_card(const std::string& name) {
  // "4090GB" is a size, and "4090" would be too small for one.
  static const std::regex kSize = any_case(R"( *\d+ *g(i?b)? *)");
  if (std::regex_match(name, kSize)) return nullptr;
  const std::string key = card_key(name);
  const Card* found = nullptr;
  for (const Card& card : kCards) {
    const std::string model = card_key(card.model);
    if (key != model && key != model + std::to_string(card.nominal_gb)) continue;
    if (found) {
      throw std::invalid_argument(
          fmt::format("'{}' comes in two sizes: say {} or {}", name, found->name(), card.name()));
    }
    found = &card;
  }
  return found;
}

bool is_size(const std::string& text) {
  static const std::regex kAmount = any_case(R"([^a-z]+([kmgt]i?)?b?\s*)");
  return std::regex_match(text, kAmount);
}

SimulatedGpus gpus_like(int count, const std::string& kind) {
  if (const Card* card = find_card(kind)) return {count, card->capacity_mib << 20, card};
  if (is_size(kind)) return {count, parse_size(kind)};
  throw std::invalid_argument(
      fmt::format("'{}' is not a size such as 24GiB, nor one of these cards: {}", kind, card_names()));
}

SimulatedGpus read_gpus(const std::string& text) {
  if (text.size() <= kLongestGpuText) {
    static const std::regex kCountFirst = any_case(R"( *(\d{1,6}) *(?:x|×|\*)[ -]*(.+))");
    // The X of an RTX 3090 is no sign.
    static const std::regex kCountLast = any_case(R"( *(.+?) *(?:(?:x|×|\*)(?! *\d{4})|:) *(\d{1,6}) *)");
    std::smatch parts;
    if (std::regex_match(text, parts, kCountFirst)) return gpus_like(std::stoi(parts[1]), parts[2]);
    if (std::regex_match(text, parts, kCountLast)) return gpus_like(std::stoi(parts[2]), parts[1]);
    if (find_card(text) || is_size(text)) return gpus_like(1, text);
  }
  throw std::invalid_argument(
      fmt::format("'{}' is not a number of GPUs and their size or name, such as 2x24GiB or 6xA100-40GB. The "
                  "cards are {}",
                  text, card_names()));
}

// The simulator itself refuses a setting that is no number.
int64_t context_unless_set(int64_t bytes) {
  const std::string text = variable("GPUMEMTRACE_SIM_CONTEXT");
  std::from_chars(text.data(), text.data() + text.size(), bytes);
  return bytes;
}

}  // namespace

std::span<const Card> cards() { return kCards; }

std::string Card::name() const {
  const auto is_alike = [&](const Card& other) { return std::string_view(other.model) == model; };
  return std::ranges::count_if(kCards, is_alike) > 1 ? fmt::format("{}-{}GB", model, nominal_gb) : model;
}

int64_t Card::context_bytes() const {
  const size_t bytes = simulator::context_bytes(*simulator::find_architecture(capability), multiprocessors);
  return context_unless_set(static_cast<int64_t>(bytes));
}

int64_t SimulatedGpus::context_bytes() const {
  return card ? card->context_bytes() : context_unless_set(simulator::kUnnamedCardContext);
}

std::string SimulatedGpus::text() const {
  return fmt::format("{} x {}", count, card ? card->name() : size_text(capacity_bytes));
}

SimulatedGpus parse_gpus(const std::string& text) {
  const SimulatedGpus gpus = read_gpus(std::string(without_spaces_around(text)));
  if (gpus.count < 1 || gpus.count > kMostGpus) {
    throw std::invalid_argument(fmt::format("'{}': the simulator has 1 to {} GPUs", text, kMostGpus));
  }
  if (gpus.capacity_bytes < (1 << 20)) {
    throw std::invalid_argument(fmt::format(
        "'{}': a GPU of {} bytes is too small; give a unit, as in 2x24GiB, or one of these cards: {}", text,
        gpus.capacity_bytes, card_names()));
  }
  return gpus;
}

std::string card_names() {
  std::vector<std::string> names;
  for (const Card& card : kCards) names.push_back(card.name());
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace gpumemtrace::analyzer
