#include "trace/secrets.h"

#include <unordered_set>

#include "trace/rows.h"
#include "trace/secret_search.h"

namespace gpumemtrace::trace {
namespace {

using secrets::Found;
using secrets::Text;

constexpr std::string_view kMask = "***";

// A secret can hide a quote or a blank, without which the rest reads differently, so the search is repeated.
void mask_found(std::string& text, auto search) {
  constexpr int kMostRounds = 8;
  for (int round = 0; round < kMostRounds; ++round) {
    Found found;
    search(found);
    std::erase(found, kMask);
    if (found.empty()) return;
    std::string masked;
    size_t kept = 0;
    for (const std::string_view secret : found) {
      const size_t begin = secret.data() - text.data();
      masked.append(text, kept, begin - kept).append(kMask);
      kept = begin + secret.size();
    }
    text = masked.append(text, kept);
  }
  text = kMask;
}

void mask(std::string& text, Text kind) {
  mask_found(text, [&](Found& found) { secrets::search_text(text, kind, found); });
}

void mask_code(std::string& line, std::string_view comment) {
  mask_found(line, [&](Found& found) { secrets::search_code(line, comment, found); });
}

// It reads like code, but the name of an attribute can be data too.
void mask_holder(std::string& path) {
  mask_found(path, [&](Found& found) {
    secrets::search_code(path, "", found);
    std::erase(found, kMask);
    if (found.empty()) secrets::search_text(path, Text::kPath, found);
  });
}

}  // namespace

void mask_text(std::string& text) { mask(text, Text::kLabel); }

void mask_native_source(std::string& line) { mask_code(line, "//"); }

void mask_secrets(Rows& rows) {
  mask(rows.process.command, Text::kCommand);
  std::unordered_set<std::string_view> masked_files;
  for (Frame& frame : rows.frames) {
    // A binary is found again by its path.
    if (!frame.module_offset && !masked_files.contains(frame.file)) {
      mask(frame.file, Text::kPath);
      masked_files.insert(frame.file);
    }
    if (frame.source) mask_code(*frame.source, "#");
  }
  for (Holder& holder : rows.holders) mask_holder(holder.path);
  for (FailureHolder& holder : rows.failure_holders) mask_holder(holder.path);
  for (Phase& phase : rows.phases) mask_text(phase.name);
  for (Notice& notice : rows.notices) mask_text(notice.text);
  for (Fact& fact : rows.facts) mask_text(fact.value);
  for (Variable& variable : rows.variables) mask_text(variable.value);
  for (Package& package : rows.packages) mask(package.folder, Text::kPath);
  for (Module& module : rows.modules) mask_text(module.name);
  for (KindShare& share : rows.kinds) {
    if (share.module) mask_text(*share.module);
  }
}

std::string masked_command(const std::vector<std::string>& words) {
  std::string command;
  auto secrecy = secrets::Secrecy::kNever;
  for (std::string word : words) {
    if (!word.starts_with("--") && secrets::is_secret(secrecy, word)) word = kMask;
    secrecy = secrets::secrecy_after(word);
    mask(word, Text::kWord);
    command.append(command.empty() ? 0 : 1, ' ').append(word);
  }
  return command;
}

}  // namespace gpumemtrace::trace
