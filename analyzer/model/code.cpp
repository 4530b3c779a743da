#include "analyzer/model/code.h"

#include <algorithm>
#include <array>

#include "analyzer/model/shares.h"
#include "analyzer/model/vllm.h"
#include "analyzer/symbols/native_code.h"
#include "trace/users_code.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Frame;

// They pass every model's allocations on, and so say nothing about this one.
constexpr std::array kGenericInTorch{"torch/nn/modules/", "torch/nn/functional.py",
                                     "torch/autograd/",   "torch/functional.py",
                                     "torch/_",           "torch/utils/_"};

bool is_telling(const Frame& frame) {
  const auto path = installed_path(frame.file);
  return path &&
         std::ranges::none_of(kGenericInTorch, [&](const char* prefix) { return path->starts_with(prefix); });
}

using Frames = std::vector<const Frame*>;

Frames frames_of(const trace::Trace& trace, int64_t stack) {
  Frames frames;
  for (const trace::Stack* node : path_of(trace, stack)) frames.push_back(&trace.frame(node->frame));
  return frames;
}

bool is_users_line(const Frame* frame) { return frame->line && is_users(*frame); }

// Where the innermost module's own code begins, past what was built into it of CUDA and other libraries.
Frames::const_iterator past_built_in(const Frames& frames) {
  auto own = frames.begin();
  for (auto at = own; at != frames.end() && (*at)->file == frames.front()->file && !is_users_line(*at);
       ++at) {
    if (is_static_cuda(**at) || (at == own && is_built_in(**at))) own = at + 1;
  }
  const bool is_in_module = own != frames.end() && (*own)->file == frames.front()->file;
  return is_in_module ? own : frames.begin();
}

// Beneath a line of the user's, the function that it called says most: at::empty, and not the allocator.
Origin native_origin(const Frames& frames) {
  if (frames.empty()) return {};
  const auto line = std::ranges::find_if(frames, is_users_line);
  if (line != frames.end()) return {*line, line == frames.begin() ? nullptr : *(line - 1)};
  const auto caller =
      std::find_if(past_built_in(frames), frames.end(), [](const Frame* frame) { return is_users(*frame); });
  return {nullptr, caller == frames.end() ? frames.front() : *caller};
}

Origin find_origin(const trace::Trace& trace, trace::Layer layer, int64_t stack, int64_t native_stack,
                   auto is_own) {
  Origin origin;
  const Frame* in_other_project = nullptr;
  for (int64_t node = stack; node; node = trace.stack(node).parent) {
    const Frame& frame = trace.frame(trace.stack(node).frame);
    if (begins_vllm_process(frame)) break;
    if (is_in_other_project(frame)) {
      if (!in_other_project) in_other_project = &frame;
    } else if (is_own(frame)) {
      origin.location = &frame;
      break;
    } else if (!origin.inside && !in_other_project && is_telling(frame)) {
      origin.inside = &frame;
    }
  }
  if (in_other_project) (origin.location ? origin.inside : origin.location) = in_other_project;
  const Frames native = frames_of(trace, native_stack);
  if (!stack) return native_origin(native);
  if (const auto line = std::ranges::find_if(native, is_users_line); line != native.end()) {
    origin.inside = *line;
  } else if (layer == trace::Layer::kDriver && !native.empty()) {
    if (const Frame* caller = *past_built_in(native); !is_foreign_caller(*caller)) origin.inside = caller;
  }
  if (!origin.location && !origin.inside) origin.inside = &trace.frame(trace.stack(stack).frame);
  return origin;
}

}  // namespace

bool is_users(const Frame& frame) {
  return frame.module_offset ? is_users_native(frame) : trace::is_users_python(frame);
}

std::vector<const trace::Stack*> path_of(const trace::Trace& trace, int64_t stack) {
  // The reader refuses deeper stacks, but a made-up binary could add inlined functions without end.
  constexpr size_t kDeepest = 4096;
  constexpr size_t kUsualDepth = 64;
  std::vector<const trace::Stack*> path;
  if (stack) path.reserve(kUsualDepth);
  for (; stack && path.size() < kDeepest; stack = path.back()->parent) path.push_back(&trace.stack(stack));
  return path;
}

bool is_under_function(const trace::Trace& trace, const trace::Site& site, std::string_view name) {
  return std::ranges::any_of(path_of(trace, site.stack), [&](const trace::Stack* node) {
    return trace.frame(node->frame).function == name;
  });
}

bool uses_file(const trace::Trace& trace, std::string_view start) {
  return std::ranges::any_of(trace.frames, [&](const trace::Frame& frame) {
    return frame.file.find(start) != std::string::npos &&
           installed_path(frame.file).value_or("").starts_with(start);
  });
}

bool uses_function(const trace::Trace& trace, std::string_view name) {
  return std::ranges::any_of(
      trace.frames, [&](const trace::Frame& frame) { return frame.function == name && !is_users(frame); });
}

bool is_building_module(const trace::Trace& trace, const trace::Site& site) {
  return std::ranges::any_of(path_of(trace, site.stack), [&](const trace::Stack* node) {
    const Frame& frame = trace.frame(node->frame);
    return installed_path(frame.file).value_or("").starts_with("torch/nn/") &&
           (frame.function == "__init__" || frame.function == "__deepcopy__");
  });
}

std::vector<const Frame*> callers_of(const trace::Trace& trace, const trace::Site& site,
                                     const Frame* location) {
  constexpr size_t kMostCallers = 8;
  const Frames frames = frames_of(trace, site.stack ? site.stack : site.native_stack);
  Frames callers;
  for (auto at = std::ranges::find(frames, location); at != frames.end() && callers.size() < kMostCallers;
       ++at) {
    const Frame* frame = *at;
    // A comprehension and its function are on one line.
    const Frame* last = callers.empty() ? location : callers.back();
    if (is_users_line(frame) && (frame->line != last->line || frame->file != last->file))
      callers.push_back(frame);
  }
  return callers;
}

bool is_under_file(const trace::Trace& trace, const trace::Site& site, std::string_view ending) {
  return std::ranges::any_of(path_of(trace, site.stack), [&](const trace::Stack* node) {
    return trace.frame(node->frame).file.ends_with(ending);
  });
}

Origin origin_of(const trace::Trace& trace, trace::Layer layer, int64_t stack, int64_t native_stack) {
  return find_origin(trace, layer, stack, native_stack, is_users);
}

Origin Origins::of(const trace::Site& site) {
  return find_origin(trace_, site.layer, site.stack, site.native_stack, [&](const Frame& frame) {
    std::optional<bool>& known = is_users_[&frame - trace_.frames.data()];
    if (!known) known = is_users(frame);
    return *known;
  });
}

bool is_explained_by_tensors(const trace::Trace& trace, const trace::Site& site) {
  return site.in_cache && site.layer == trace::Layer::kDriver &&
         totals_of(trace, site.device, trace::Layer::kTensor);
}

}  // namespace gpumemtrace::analyzer
