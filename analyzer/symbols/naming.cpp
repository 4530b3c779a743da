#include "analyzer/symbols/naming.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/symbols/native_code.h"

namespace gpumemtrace::analyzer::symbols {
namespace {

using trace::Frame;
using trace::Trace;

ModuleKey key_of(const Frame& frame) { return {frame.file, frame.build_id.value_or("")}; }

// A return address can belong to the next line, or the next function.
uint64_t call_address(const Frame& frame) {
  return static_cast<uint64_t>(frame.module_offset.value_or(0)) - 1;
}

bool has_line(const Names& names) {
  return std::ranges::any_of(names, [](const Name& name) { return name.line.has_value(); });
}

// Debug information may have been installed since the names were stored.
bool needs_look_up(const Frame& frame, const NamesByFrame& stored) {
  const auto names = stored.find(frame.id);
  return frame.module_offset && (names == stored.end() || !has_line(names->second));
}

void add_notices(Trace& trace, const NamesByFrame& named, const Modules& modules) {
  enum Known { kNothing, kFunctions, kLines };
  std::map<ModuleKey, Known> own;
  for (const Frame& frame : trace.frames) {
    if (!frame.module_offset || is_library_module(frame.file)) continue;
    Known& known = own[key_of(frame)];
    if (const auto names = named.find(frame.id); names != named.end())
      known = std::max(known, has_line(names->second) ? kLines : kFunctions);
  }
  const bool has_lines = trace.process.python ||
                         std::ranges::any_of(own, [](const auto& module) { return module.second == kLines; });
  for (const auto& [key, known] : own) {
    if (known == kLines) continue;
    const ModuleState state = modules.at(key).state;
    if (known == kNothing && state != ModuleState::kSame) {
      trace.notices.push_back(
          {.text = fmt::format("{} {} since the run, so its code has no names; `gpumemtrace symbolize` keeps "
                               "them in a trace beforehand",
                               key.first, state == ModuleState::kGone ? "has gone" : "has changed")});
    } else if (!has_lines) {
      trace.notices.push_back(
          {.text = fmt::format("{} has no source lines: build it with -g, and do not strip it", key.first)});
    }
  }
}

// The ids of the frames that each recorded one stands for.
std::map<int64_t, std::vector<int64_t>> add_frames(Trace& trace, const NamesByFrame& named) {
  std::map<std::tuple<std::string, std::string, int64_t, std::string>, int64_t> by_line;
  std::map<int64_t, std::vector<int64_t>> ids;
  for (const auto& [id, names] : named) {
    for (const Name& name : names) {
      Frame frame = trace.frame(id);
      frame.id = std::ssize(trace.frames) + 1;
      frame.function = name.function;
      frame.source_file = name.file;
      frame.line = name.line;
      frame.source = name.source;
      int64_t shared = frame.id;
      if (name.file && name.line) {
        // A line of the user's header is the same line in each binary that includes it.
        const std::string module = is_users_native(frame) ? "" : frame.file;
        shared = by_line.try_emplace({module, *name.file, *name.line, name.function.value_or("")}, frame.id)
                     .first->second;
      }
      ids[id].push_back(shared);
      if (shared == frame.id) trace.frames.push_back(std::move(frame));
    }
  }
  return ids;
}

// A node keeps its id, which sites refer to, for the innermost function. The others go between it and its
// parent.
void expand_stacks(Trace& trace, const std::map<int64_t, std::vector<int64_t>>& frames) {
  // Eight times what is recorded at most. Beyond it, a node stands for its innermost function alone.
  constexpr size_t kMostNodes = 1 << 22;
  for (size_t index = 0, recorded = trace.stacks.size(); index < recorded; ++index) {
    const auto found = frames.find(trace.stacks[index].frame);
    if (found == frames.end()) continue;
    for (auto frame = found->second.rbegin();
         frame + 1 != found->second.rend() && trace.stacks.size() < kMostNodes; ++frame) {
      trace::Stack outer = trace.stacks[index];
      outer.id = trace.stacks[index].parent = std::ssize(trace.stacks) + 1;
      outer.frame = *frame;
      trace.stacks.push_back(outer);
    }
    trace.stacks[index].frame = found->second.front();
  }
}

}  // namespace

std::vector<NamesByFrame> Namer::name(std::span<Trace> job) {
  std::vector<NamesByFrame> named;
  for (const Trace& trace : job) {
    // A running job's trace has none yet, and reading it would take a lock that its commits wait for.
    NamesByFrame& stored = named.emplace_back(trace.running ? NamesByFrame() : read_names(trace.path));
    std::erase_if(stored, [&](const auto& entry) {
      return entry.first < 1 || entry.first > std::ssize(trace.frames) ||
             !trace.frame(entry.first).module_offset;
    });
  }
  const std::lock_guard lock(mutex_);
  std::map<ModuleKey, NamesByAddress> unknown;
  for (size_t index = 0; index < job.size(); ++index) {
    for (const Frame& frame : job[index].frames) {
      if (needs_look_up(frame, named[index]) &&
          !modules_[key_of(frame)].addresses.contains(call_address(frame)))
        unknown[key_of(frame)][call_address(frame)];
    }
  }
  for (auto& [key, addresses] : unknown) {
    modules_[key].state = look_up(key.first, key.second, addresses);
    modules_[key].addresses.merge(addresses);
  }

  for (size_t index = 0; index < job.size(); ++index) {
    for (const Frame& frame : job[index].frames) {
      if (!needs_look_up(frame, named[index])) continue;
      const Names& names = modules_[key_of(frame)].addresses[call_address(frame)];
      if (!names.empty()) named[index][frame.id] = names;
    }
    add_notices(job[index], named[index], modules_);
    expand_stacks(job[index], add_frames(job[index], named[index]));
  }
  return named;
}

}  // namespace gpumemtrace::analyzer::symbols
