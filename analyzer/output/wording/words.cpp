#include "analyzer/output/wording/words.h"

#include <fmt/ranges.h>

#include <array>

namespace gpumemtrace::analyzer {

std::string capitalised(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(toupper(text[0]));
  return text;
}

std::string device_text(std::optional<int64_t> rank, int device) {
  const std::string name = device == trace::kHost ? "the host" : fmt::format("GPU {}", device);
  return rank ? fmt::format("{} of rank {}", name, *rank) : name;
}

std::string_view noun_of(Verdict verdict) {
  constexpr std::array kNouns{"leak",
                              "spike",
                              "shortfall",
                              "case of fragmentation",
                              "misplacement",
                              "ineffective saving",
                              "retained block",
                              "case of crowding out",
                              "starved library",
                              "shortage of RAM"};
  return kNouns[static_cast<size_t>(verdict)];
}

std::string phase_text(const trace::Trace& trace, int64_t phase, trace::Stage stage) {
  const trace::Category category = trace.category(phase);
  if (category == trace::Category::kTrain) {
    return stage == trace::Stage::kForward     ? " in training's forward pass"
           : stage == trace::Stage::kBackward  ? " in training's backward pass"
           : stage == trace::Stage::kOptimizer ? " in the optimizer's step"
                                               : " in training";
  }
  if (category == trace::Category::kEval) return " in eval";
  return phase ? " in " + trace.phase(phase)->name : "";
}

std::string request_text(const Request& request) {
  if (request.bytes) return size_text(*request.bytes) + (request.is_pinned ? " of pinned memory" : "");
  if (request.is_for_context) return "the memory for a CUDA context";
  return "the memory that " + request.api.value_or("a call") + " needs";
}

const char* owner_of_limit(const trace::HostMemory& memory) {
  return memory.is_bound_by_cgroup() ? "the cgroup" : "the host";
}

std::string holder_text(const Holder& holder) {
  if (holder.has(Trait::kGarbage)) {
    return fmt::format("no variable: garbage that waits for Python's collector, in {}{}",
                       holder.path.empty() ? "a cycle through an autograd graph" : "the cycle ", holder.path);
  }
  if (holder.has(Trait::kNativeCycle))
    return "no variable: a cycle through C++, which Python's collector cannot free";
  if (holder.has(Trait::kNative)) return "no Python object: a library's cache or other C++ code";
  if (holder.has(Trait::kTemporary))
    return "no variable: a value that was still being built, such as a list comprehension, or that C code "
           "keeps";
  return holder.path;
}

std::string holder_text(const AgedHolder& holder) {
  constexpr std::array kUnnamed{"a model or its optimizer", "workspaces", "the work under way",
                                "no holder was found"};
  const std::string text = holder_text(static_cast<const Holder&>(holder));
  return text.empty() ? kUnnamed[static_cast<size_t>(holder.age)] : text;
}

std::string holder_note(const Holder& holder) {
  if (!holder.is_reachable()) return "";
  if (holder.has(Trait::kCellOutput)) return "IPython keeps the value that each cell has shown";
  if (holder.has(Trait::kLastError)) return "IPython keeps the last error, and the variables of its frames";
  if (holder.has(Trait::kCompiler)) return "torch.compile's cache: torch.compiler.reset() clears it";
  if (holder.has(Trait::kAtexit))
    return "atexit keeps each function that was registered, with its object and arguments";
  if (holder.has(Trait::kFinalizer))
    return "weakref.finalize keeps its function and arguments until it has run";
  if (holder.has(Trait::kThread)) return "in threads that have not ended";
  if (holder.has(Trait::kGraph)) return "through the autograd graph behind it";
  if (holder.has(Trait::kView)) {
    return fmt::format("views of {}, each keeping a block of {} alive",
                       size_text(holder.visible_bytes / holder.blocks),
                       size_text(holder.bytes / holder.blocks));
  }
  if (holder.has(Trait::kTraceback))
    return "an exception keeps the variables of every frame that it passed through";
  if (holder.has(Trait::kLibrary)) return "a library's own cache";
  return holder.has(Trait::kUnread) ? "the code never reads this value again" : "";
}

std::string moment_text(const trace::Trace& trace, const FailureSummary& failure) {
  const trace::Category category = trace.category(failure.phase);
  std::string text = phase_text(trace, failure.phase, failure.stage);
  if (category == trace::Category::kTrain) text += fmt::format(", step {}", failure.progress.steps + 1);
  if (category == trace::Category::kEval && failure.pass) text += fmt::format(", batch {}", failure.pass);
  return text.erase(0, 1);
}

std::string shape_text(const trace::Trace& trace, const FailureSummary& failure) {
  const auto batch = failure.facts.text("batch_shape"), usual = failure.facts.text("usual_batch_shape");
  if (!batch || (!failure.phase && failure.stage == trace::Stage::kNone) ||
      is_copying(trace.category(failure.phase)))
    return "";
  // Between passes, the failure may be that of the next batch.
  return fmt::format("the {}input had shape {}{}", failure.stage == trace::Stage::kNone ? "latest " : "",
                     *batch,
                     !usual           ? ""
                     : usual == batch ? ", as usual"
                                      : "; the usual is " + *usual);
}

std::string set_up_text(const SetUp& set_up) {
  std::vector<std::string> parts;
  if (set_up.precision) parts.push_back(*set_up.precision);
  if (set_up.optimizer) {
    parts.push_back(*set_up.optimizer);
    if (set_up.sharding) parts.push_back("sharding: " + *set_up.sharding);
    if (set_up.checkpointing) parts.push_back("activation checkpointing: " + *set_up.checkpointing);
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string tokens_text(int64_t tokens) {
  std::string digits = std::to_string(tokens);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits + (tokens == 1 ? " token" : " tokens");
}

}  // namespace gpumemtrace::analyzer
