// The command's parsers of text and of binaries.
#include <algorithm>
#include <clocale>
#include <cwchar>
#include <fstream>
#include <sstream>

#include "analyzer/command/amounts.h"
#include "analyzer/command/gpus.h"
#include "analyzer/fit/variables.h"
#include "analyzer/model/gpu_work.h"
#include "analyzer/model/simulated_run.h"
#include "analyzer/output/io/terminal.h"
#include "analyzer/symbols/function_name.h"
#include "analyzer/symbols/look_up.h"
#include "analyzer/symbols/source_text.h"
#include "analyzer/verdicts/suppressions.h"
#include "tests/fuzz/targets.h"
#include "trace/file_stamp.h"

namespace gpumemtrace::fuzz {

void amounts(Input input) try {
  const std::string text(input);
  const analyzer::Tolerance tolerance = analyzer::parse_tolerance(text);
  analyzer::may_mean_a_percentage(text);
  expect(tolerance.bytes >= 0 && tolerance.bytes <= int64_t{1} << 44);
  expect(parse_max_size(input) == parse_size(std::to_string(tolerance.bytes)));
} catch (const std::invalid_argument& refusal) {
  expect(*refusal.what() == '\'');  // ours, which quote the text
}

void gpu_specs(Input input) try {
  const analyzer::SimulatedGpus gpus = analyzer::parse_gpus(std::string(input));
  expect(gpus.count >= 1 && gpus.count <= 999999 && gpus.capacity_bytes > 0);
  if (gpus.card) expect(analyzer::parse_gpus(gpus.text()).card == gpus.card);
} catch (const std::invalid_argument& refusal) {
  expect(*refusal.what() == '\'');
}

// Two of --vary, and then the command.
void varied_values(Input input) try {
  const analyzer::Words parts = parts_of(input, 3), command(parts.begin() + 2, parts.end());
  const analyzer::Variation variation = analyzer::parse_variation({parts[0], parts[1]}, command);
  expect(!variation.range || (variation.range->low >= 0 && variation.range->low <= variation.range->high));
  for (const analyzer::Settings& listed : variation.combinations) {
    const size_t words = analyzer::command_with(command, listed).size();
    expect(words >= 1 && words <= command.size());
  }
} catch (const std::invalid_argument& refusal) {
  expect(*refusal.what() != 0);
}

void suppressions(Input input) {
  const auto path = scratch_file("known.supp", input);
  analyzer::Suppressions known;
  try {
    known.read(path);
  } catch (const std::runtime_error& refusal) {
    expect(std::string_view(refusal.what()).starts_with(path.string()));
  }
  for (const auto& rule : known.rules()) {
    const bool is_tied = rule.pattern.starts_with('^') || rule.pattern.ends_with('$');
    expect(analyzer::matches(rule.pattern, input) || is_tied);
  }
}

void function_names(Input input) {
  analyzer::symbols::function_name(input);
  expect(analyzer::symbol_text(std::string(input)).size() < 200);
}

// The C library is the judge of what is UTF-8.
void terminal_text(Input input) {
  static const bool kHasLocale = setlocale(LC_CTYPE, "C.UTF-8");
  const std::string text = analyzer::printable(input);
  expect(kHasLocale && analyzer::printable(text) == text);
  std::mbstate_t state{};
  for (size_t at = 0; at < text.size();) {
    wchar_t code = 0;
    const size_t length = mbrtowc(&code, &text[at], text.size() - at, &state);
    expect(length >= 1 && length <= 4 && code >= ' ' && (code < 0x7f || code >= 0xa0));
    at += length;
  }
}

void native_sources(Input input) {
  const auto path = scratch_file("job.cpp", input);
  struct stat binary{};
  stat(path.c_str(), &binary);
  analyzer::symbols::NamesByAddress addresses;
  for (const unsigned char place : input.substr(0, 2))
    addresses[0].push_back({.file = path, .line = 1 + place % 16, .column = place / 16});
  analyzer::symbols::add_source_text(binary, addresses);
  for (const auto& name : addresses[0]) {
    const std::string source = name.source.value_or("");
    expect(input.find(source.substr(0, source.find("***"))) != Input::npos);
  }
}

// An input is a list of places in the sample binary, each with a new byte.
void debug_information(Input input) {
  static const std::string kSample = (std::ostringstream() << std::ifstream(SAMPLE_BINARY).rdbuf()).str();
  std::string bytes = kSample;
  for (Input rest = input; rest.size() >= 3; rest.remove_prefix(3))
    bytes[(static_cast<uint8_t>(rest[0]) << 8 | static_cast<uint8_t>(rest[1])) % bytes.size()] = rest[2];
  const auto path = scratch_file("sample.so", bytes);
  struct stat status{};
  stat(path.c_str(), &status);
  analyzer::symbols::NamesByAddress addresses;
  for (uint64_t address = 0; address < 2048; address += 16) addresses[address];
  analyzer::symbols::look_up(path, trace::file_stamp(status), addresses);
  const auto is_inlined = [](const auto& named) { return named.second.size() > 1; };
  expect(bytes != kSample || std::ranges::any_of(addresses, is_inlined));
}

void simulator_log(Input input) {
  analyzer::SimulatedRun run{.peak_bytes = {0, 0}};
  analyzer::read_simulator_log(scratch_file("log", input), run);
  expect(run.peak_bytes.size() == 2 && std::ranges::min(run.peak_bytes) >= 0);
}

}  // namespace gpumemtrace::fuzz
