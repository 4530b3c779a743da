#include "analyzer/snapshots/stacks.h"

#include <ranges>

#include "analyzer/model/operations.h"
#include "trace/format.h"
#include "trace/read_limit.h"

namespace gpumemtrace::analyzer::snapshots {
namespace {

constexpr size_t kMostFrames = trace::kDeepestStack / 2 - 1;  // one stack can be put under another
constexpr size_t kMostNodes = 1'000'000, kMostFrameText = 32 << 20;

// PyTorch mixes both kinds in one list, and a script need not end in ".py".
bool is_python(std::string_view file, std::string_view function, int64_t line) {
  constexpr std::array kNativeEndings{".c",   ".cc",  ".cpp", ".cxx", ".cu", ".cuh", ".h",
                                      ".hpp", ".tcc", ".inc", ".S",   ".o",  ".so",  ".rs"};
  if (file.ends_with(".py")) return true;
  return line > 0 && !file.empty() && file != "??" && function.find("::") == std::string_view::npos &&
         std::ranges::none_of(kNativeEndings, [&](const char* ending) { return file.ends_with(ending); });
}

// No thread starts in PyTorch's Python code. Autograd calls it, for hooks and to compute a checkpoint again.
bool is_called_by_autograd(const trace::Frame& outermost) {
  return trace::installed_path(outermost.file).value_or("").starts_with("torch/") &&
         outermost.function != "<module>";
}

bool calls_autograd(const trace::Frame& frame) {
  return (frame.function == "backward" || frame.function == "grad") &&
         frame.file.ends_with("torch/autograd/__init__.py");
}

[[noreturn]] void refuse_stacks() {
  throw trace::Error("it has too many different stacks: record it with a lower max_entries");
}

}  // namespace

int64_t Stacks::frame(std::string_view file, std::string_view function, std::optional<int64_t> line) {
  if (const auto known = frame_ids_.find(std::tuple(line, function, file)); known != frame_ids_.end())
    return known->second;
  text_bytes_ += file.size() + function.size() + sizeof(trace::Frame);
  if (text_bytes_ > kMostFrameText) refuse_stacks();
  frames_.push_back({std::ssize(frames_) + 1, std::string(file), std::string(function), line});
  return frame_ids_[{line, std::string(function), std::string(file)}] = frames_.back().id;
}

int64_t Stacks::python_frame(Pickle& pickle, Value dict) {
  if (const auto known = frames_by_dict_.find(dict.number());
      known != frames_by_dict_.end() && dict.type() == Value::Type::kDict)
    return known->second;
  const Fields fields = pickle.open_dict(dict, "a frame");
  const std::string_view file = pickle.text(fields[Word::kFilename]),
                         function = pickle.text(fields[Word::kName]);
  const Value number = fields[Word::kLine];
  const int64_t line =
      number.type() == Value::Type::kInteger ? std::clamp<int64_t>(number.number(), 0, INT32_MAX) : 0;
  return frames_by_dict_[dict.number()] = is_python(file, function, line) ? frame(file, function, line) : 0;
}

trace::StackId Stacks::child(trace::StackId parent, int64_t frame) {
  trace::StackId& id = children_[{parent, frame}];
  if (id) return id;
  if (nodes_.size() == kMostNodes) refuse_stacks();
  nodes_.push_back({std::ssize(nodes_) + 1, parent, frame});
  id = nodes_.size();
  Traits traits = parent ? traits_[parent] : Traits{is_called_by_autograd(frames_[frame - 1])};
  if (!traits.call_of_autograd && calls_autograd(frames_[frame - 1])) traits.call_of_autograd = id;
  if (!traits.caller_of_operation && is_operation(frames_[frame - 1])) traits.caller_of_operation = parent;
  traits_.push_back(traits);
  return id;
}

trace::StackId Stacks::root(std::string_view name) {
  return child(trace::kNoStack, frame(trace::kSnapshotFile, name, std::nullopt));
}

trace::StackId Stacks::of_frames(Pickle& pickle, Value list) {
  if (list.type() != Value::Type::kList) return trace::kNoStack;
  const auto [entry, is_new] = by_content_.try_emplace(pickle.content_of(list));
  if (!is_new) return entry->second;
  std::vector<int64_t> innermost_first;
  for (const Value dict : pickle.open_list(list, "a stack")) {
    if (const int64_t id = python_frame(pickle, dict)) innermost_first.push_back(id);
    if (innermost_first.size() == kMostFrames) break;
  }
  trace::StackId stack = trace::kNoStack;
  for (const int64_t id : std::views::reverse(innermost_first)) stack = child(stack, id);
  return entry->second = stack;
}

trace::StackId Stacks::under(trace::StackId caller, trace::StackId stack) {
  std::vector<trace::StackId> innermost_first;
  for (; stack && !grafts_.contains({caller, stack}); stack = nodes_[stack - 1].parent)
    innermost_first.push_back(stack);
  trace::StackId graft = stack ? grafts_[{caller, stack}] : caller;
  for (const trace::StackId node : std::views::reverse(innermost_first))
    graft = grafts_[{caller, node}] = child(graft, nodes_[node - 1].frame);
  return graft;
}

}  // namespace gpumemtrace::analyzer::snapshots
