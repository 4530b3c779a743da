#include "analyzer/output/sections/peak.h"

#include <fmt/ranges.h>

#include <set>

#include "analyzer/output/sections/vllm.h"
#include "analyzer/output/wording/job_words.h"
#include "analyzer/output/wording/labels.h"
#include "analyzer/output/wording/lines.h"
#include "analyzer/output/wording/wording.h"
#include "analyzer/results/vllm.h"

namespace gpumemtrace::analyzer {
namespace {

using Style = Terminal::Style;
using trace::Kind;

// From its list of layers on, or else its own name.
std::string_view short_module(std::string_view name) {
  const size_t dot = name.rfind('.', name.find(".*") - (name.find(".*") != std::string_view::npos));
  return dot == std::string_view::npos ? name : name.substr(dot + 1);
}

// "the logits in float32, in cross_entropy under lm_head"
std::string group_text(const TensorGroup& group) {
  const size_t most = group.role == TensorRole::kLogits ? 3 : 2;
  const std::string made = fmt::format(
      "{}", fmt::join(std::span(group.operations).first(std::min(most, group.operations.size())), ", "));
  std::string text(group.role == TensorRole::kOther && group.kind ? label_of(*group.kind).name
                   : group.role                                   ? label_of(*group.role).name
                                                                  : "tensors");
  if (text == label_of(Kind::kOther).name) text += " tensors";
  if (!group.role || !group.module) {
    const bool is_named =
        !made.empty() && (!group.line.main_frame() || group.line.main_frame()->function != made);
    return fmt::format("{}{}, at {}", text, is_named ? " made by " + made : "",
                       frame_text(group.line.main_frame()));
  }

  if (group.element_bytes) text += group.element_bytes == 4 ? " in float32" : " in 16 bits";
  const bool is_models = *group.role <= TensorRole::kState || group.kind == Kind::kBuffers;
  if (is_models || made.empty()) return fmt::format("{} of {}", text, short_module(*group.module));
  // The user's own line says more than the class that it is in.
  if (const trace::Frame* line = group.line.location; line && line->line && group.line.inside.empty() &&
                                                      group.operations.size() == 1 &&
                                                      line->function == "forward" && !group.is_of_backward)
    return fmt::format("{} made at {}:{}, under {}", text,
                       std::filesystem::path(line->file).filename().string(), line->line.value_or(0),
                       short_module(*group.module));
  if (made == short_module(*group.module)) return fmt::format("{} made by {}", text, made);
  return fmt::format("{} made by {}, under {}", text, made, short_module(*group.module));
}

std::string activations_text(const ActivationBytes& bytes) {
  const int64_t least = (bytes.layers + bytes.head + bytes.casts + bytes.other) / 20;
  std::vector<std::string> parts;
  if (bytes.layers > least)
    parts.push_back(fmt::format("{} in the layers ({})", size_text(bytes.layers), bytes.layer_type));
  if (bytes.head > least) parts.push_back(size_text(bytes.head) + " in the head and the loss");
  if (bytes.casts > least)
    parts.push_back(size_text(bytes.casts) + " in autocast's copies of weights, whatever the batch");
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string kind_note(const Breakdown& kinds, const Composition& composition, Kind kind, Detail detail) {
  if (kind == Kind::kWorkspace) return std::string(label_of(kind).meaning);
  if (kind == Kind::kKvCache && composition.kv_bytes_per_token)
    return size_text(*composition.kv_bytes_per_token) + " for each token of each sequence";
  if (kind == Kind::kParameters && detail == Detail::kBrief)
    return composition.activations && composition.activations->gathered
               ? size_text(composition.activations->gathered) + " gathered from all ranks, whatever the batch"
               : "";
  if (kind == Kind::kActivations && composition.activations)
    return activations_text(*composition.activations);
  std::map<std::string, int64_t> by_module;
  std::set<std::string> dtypes;
  for (const trace::KindShare& part : kinds.parts) {
    if (part.kind != kind) continue;
    if (part.module) by_module[*part.module] += part.bytes;
    if (part.dtype && part.bytes >= kinds.bytes(kind) / 100) dtypes.insert(*part.dtype);
  }
  std::vector<std::string> notes;
  if (!dtypes.empty()) notes.push_back(fmt::format("{}", fmt::join(dtypes, " and ")));
  if (const int64_t frozen = kinds.parameter_bytes(false); kind == Kind::kParameters && frozen) {
    notes.push_back(
        fmt::format("{} trainable, {} frozen", size_text(kinds.parameter_bytes(true)), size_text(frozen)));
  }
  if (!by_module.empty()) {
    const auto largest =
        std::ranges::max_element(by_module, {}, [](const auto& entry) { return entry.second; });
    const std::string part = size_text(largest->second);
    const char* relation = kind == Kind::kOther || kind == Kind::kActivations ? "made by" : "in";
    if (largest->second >= kinds.bytes(kind) / 20) {
      notes.push_back(fmt::format("{} {} {}", part == size_text(kinds.bytes(kind)) ? "all" : part, relation,
                                  largest->first));
    }
  }
  return fmt::format("{}", fmt::join(notes, "; "));
}

void print_kinds(Terminal& out, const Breakdown& kinds, const Composition& composition, Detail detail) {
  const int64_t all = kinds.total_bytes();
  for (const Kind kind : kKinds) {
    const bool is_minor = kinds.bytes(kind) < all / 25;
    if (kinds.bytes(kind) == 0 || (is_minor && detail == Detail::kBrief)) continue;
    const bool has_note = detail == Detail::kBrief ? kind == Kind::kActivations || kind == Kind::kKvCache ||
                                                         kind == Kind::kParameters
                                                   : !is_minor || kind == Kind::kParameters;
    const std::string note = has_note ? kind_note(kinds, composition, kind, detail) : "";
    out.line("  {:>10}  {:<{}}{}", size_text(kinds.bytes(kind)), label_of(kind).name, note.empty() ? 0 : 17,
             note);
  }
}

std::string when_text(const trace::Trace& trace, const PeakSummary& peak) {
  std::string text = phase_text(trace, peak.phase, peak.stage);
  if (peak.steps && trace.category(peak.phase) == trace::Category::kTrain)
    text += fmt::format(", step {}", *peak.steps + 1);
  return text;
}

std::string batch_text(const PeakSummary& peak) {
  const auto& [factor, size] = peak.largest_batch;
  if (!factor) return "";
  if (!size)
    return fmt::format("up to {:.3g} times as large should fit on this GPU; that is an estimate", *factor);
  if (size == 0) return "no batch is small enough for this GPU, by an estimate";
  if (size == peak.batch_size)
    return fmt::format("no more than {} should fit on this GPU, as now; that is an estimate", *size);
  return fmt::format("up to {} should fit on this GPU, against {} now; that is an estimate", *size,
                     peak.batch_size.value_or(0));
}

Json group_json(const TensorGroup& group) {
  return joined(line_json(group.line),
                {{"kind", group.kind ? Json(name_of(*group.kind)) : Json()},
                 {"role", group.role ? Json(name_of(*group.role)) : Json()},
                 {"module", or_null(group.module)},
                 {"operation", group.operations.empty() ? Json() : Json(group.operations.front())},
                 {"operations", group.operations},
                 {"bytes_each", group.line.bytes / group.line.blocks},
                 {"text", group_text(group)}});
}

Json activations_json(const std::optional<ActivationBytes>& bytes) {
  if (!bytes) return nullptr;
  return {{"layers", bytes->layers},
          {"head", bytes->head},
          {"weight_copies", bytes->casts + bytes->gathered},
          {"other", bytes->other},
          {"text", activations_text(*bytes)}};
}

}  // namespace

void print_composition(Terminal& out, const Breakdown& kinds, const Composition& composition, Detail detail) {
  const size_t most = detail == Detail::kBrief ? 3 : 5;
  print_kinds(out, kinds, composition, detail);
  Rows rows("largest");
  size_t count = 0;
  int64_t largest = 0;
  for (const TensorGroup& group : composition.groups) {
    const Line& line = group.line;
    // The kinds have told of the model's own, and of workspaces.
    const bool is_models = group.role == TensorRole::kWeight || group.role == TensorRole::kState;
    if ((is_models && line.bytes < kTellingWeights.of(kinds.total_bytes())) || group.kind == Kind::kWorkspace)
      continue;
    largest = std::max(largest, line.bytes);
    if (count++ == most || line.bytes < std::max(largest / 10, kinds.total_bytes() / 200)) break;
    out.line("{}{} × {}: {}", rows.lead(), line.blocks, size_text(line.bytes / line.blocks),
             group_text(group));
  }
}

void print_remedies(Terminal& out, std::span<const Remedy> remedies) {
  Rows rows("try");
  for (const Remedy& remedy : remedies) {
    const std::string effect = effect_text(remedy);
    out.line("{}{}{}", rows.lead(), remedy_text(remedy), effect.empty() ? "" : " (" + effect + ")");
  }
}

static void print_peak(Terminal& out, const Summary& summary, const ProcessSummary& process,
                       const DeviceSummary& device, const PeakSummary& peak, Detail detail) {
  constexpr size_t kMostRemedies = 3;
  out.line(Style::kHeading, "PEAK on {}: {} of tensors{}",
           owners_text(summary, {{process.index, device.device.device}}), size_text(peak.bytes),
           when_text(*process.trace, peak));
  print_composition(out, device.kinds_at_peak, peak.composition, detail);
  // A fault's own remedies come first.
  if (process.fatal_failure() || std::ranges::count(summary.findings, Verdict::kLeak, &Finding::verdict))
    return;
  std::vector<Remedy> notable;
  for (const Remedy& remedy : peak.remedies) {
    if (notable.size() < kMostRemedies && remedy.saves_bytes >= kNotableRemedy.of(peak.bytes) &&
        peak.bytes >= kLeastPeakForRemedies)
      notable.push_back(remedy);
  }
  print_remedies(out, notable);
  if (const std::string text = batch_text(peak); !text.empty()) out.line("{}{}", Rows("batch").lead(), text);
}

const DeviceSummary* print_highest_peak(Terminal& out, const Summary& summary, Detail detail) {
  const ProcessSummary* owner = nullptr;
  const DeviceSummary* highest = nullptr;
  const PeakSummary* peak = nullptr;
  for (const ProcessSummary& process : summary.processes) {
    for (const auto& [number, device] : process.devices) {
      if (device.peak && (!peak || device.peak->bytes > peak->bytes))
        std::tie(owner, highest, peak) = std::tuple(&process, &device, &*device.peak);
    }
  }
  print_vllm(out, summary);
  if (!peak || peak->is_at_failure || (detail == Detail::kBrief && only_serves(*owner))) return highest;
  print_peak(out, summary, *owner, *highest, *peak, detail);
  out.blank();
  return highest;
}

Json peak_json(const ProcessSummary& process, const DeviceSummary& device) {
  if (!device.peak) return nullptr;
  const PeakSummary& peak = *device.peak;
  const std::string when = when_text(*process.trace, peak);
  return joined(phase_json(*process.trace, peak.phase, peak.stage),
                {{"bytes", peak.bytes},
                 {"step", peak.steps ? Json(*peak.steps + 1) : Json()},
                 {"moment_text", when.substr(!when.empty())},
                 {"tensors", array_of(peak.composition.groups, group_json)},
                 {"activations", activations_json(peak.composition.activations)},
                 {"kv_bytes_per_token", or_null(peak.composition.kv_bytes_per_token)},
                 {"holders", array_of(peak.holders, holder_json)},
                 {"remedies", array_of(peak.remedies, remedy_json)},
                 {"batch_size", or_null(peak.batch_size)},
                 {"largest_batch", or_null(peak.largest_batch.size)},
                 {"batch_text", batch_text(peak)}});
}

Json step_json(const StepProfile& step) {
  Json kinds = Json::object();
  for (const Kind kind : kKinds) {
    const auto bytes_of = [&](const StepProfile::Point& point) {
      return point.bytes[static_cast<size_t>(kind)];
    };
    if (std::ranges::any_of(step.points, bytes_of))
      kinds[std::string(name_of(kind))] = array_of(step.points, bytes_of);
  }
  return {
      {"stages", array_of(step.points, [](const StepProfile::Point& point) { return name_of(point.stage); })},
      {"kinds", kinds}};
}

}  // namespace gpumemtrace::analyzer
