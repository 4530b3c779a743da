#include "analyzer/model/facts.h"

#include <fmt/format.h>

#include <charconv>
#include <sstream>

#include "analyzer/model/code.h"

namespace gpumemtrace::analyzer {
namespace {

std::optional<int64_t> parse_amount(std::string_view text) {
  int64_t value = -1;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value >= 0 && value < (int64_t{1} << 48) ? std::optional(value) : std::nullopt;
}

bool is_checkpointing(const trace::Frame& frame) {
  return frame.file.ends_with("torch/utils/checkpoint.py") ||
         frame.file.ends_with("activation_checkpointing/checkpointing.py") ||
         frame.file.ends_with("checkpoint/checkpoint_activations.py");
}

}  // namespace

Facts::Facts(const trace::Trace& trace, int64_t failure) {
  for (const trace::Fact& fact : trace.facts) {
    if (fact.failure == failure && !fact.value.empty()) values_[fact.name] = fact.value;
  }
}

std::optional<std::string> Facts::text(trace::FactName name, std::optional<int> device) const {
  const auto found = values_.find(std::string(name) + (device ? fmt::format("_{}", *device) : ""));
  return found == values_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int64_t> Facts::number(trace::FactName name) const {
  return parse_amount(text(name).value_or(""));
}

std::optional<Shape> Facts::shape(trace::FactName name) const {
  Shape shape{text(name).value_or(""), 0, 1};
  std::istringstream parts(shape.text);
  for (std::string part; std::getline(parts, part, 'x');) {
    const int64_t size = parse_amount(part).value_or(0);
    if (!shape.batch_size) shape.batch_size = size;
    shape.elements *= static_cast<double>(size);
  }
  return shape.batch_size && shape.elements > 0 ? std::optional(shape) : std::nullopt;
}

bool is_checkpointed(const trace::Trace& trace, const trace::Site& site) {
  return std::ranges::any_of(path_of(trace, site.stack), [&](const trace::Stack* node) {
    return is_checkpointing(trace.frame(node->frame));
  });
}

bool has_checkpointed(const trace::Trace& trace) {
  return std::ranges::any_of(trace.frames, is_checkpointing);
}

bool has_fixed_segments(const trace::Trace& trace) {
  return std::ranges::none_of(trace.sites, [](const trace::Site& site) {
    return site.in_cache && (site.api == "cuMemCreate" || site.backing == trace::Backing::kPool);
  });
}

SetUp set_up_of(const trace::Trace& trace, const Facts& facts) {
  SetUp set_up{facts.text("optimizer"), facts.text("precision"), facts.text("sharding"), std::nullopt};
  if (const auto dtype = facts.text("autocast");
      dtype && set_up.precision && !set_up.precision->ends_with("compute")) {
    *set_up.precision += fmt::format(", {} autocast", *dtype);
  }
  if (has_checkpointed(trace)) {
    set_up.checkpointing = "on";
  } else if (set_up.precision) {
    set_up.checkpointing =
        facts.number("checkpointing_modules").value_or(0) ? "turned on, but never ran" : "off";
  }
  return set_up;
}

}  // namespace gpumemtrace::analyzer
