// Whose code a frame is, and which frames of a stack a person wants to be told.
#pragma once
#include "trace/installed_path.h"
#include "trace/reader.h"

namespace gpumemtrace::analyzer {

using trace::installed_path;

bool is_users(const trace::Frame& frame);

// A library that is used from its checkout is often edited too. So it counts as the user's code, but the line
// that called it is told first.
inline bool is_in_other_project(const trace::Frame& frame) { return frame.version == ""; }

inline std::optional<std::string> version_of(const trace::Frame& frame) {
  return is_in_other_project(frame) ? std::nullopt : frame.version;
}

// The file that `line` is in. A native frame's `file` is its module.
inline const std::string& source_path(const trace::Frame& frame) {
  return frame.source_file ? *frame.source_file : frame.file;
}

// The nodes of a stack, innermost first.
std::vector<const trace::Stack*> path_of(const trace::Trace& trace, int64_t stack);

bool is_under_function(const trace::Trace& trace, const trace::Site& site, std::string_view name);
bool is_under_file(const trace::Trace& trace, const trace::Site& site, std::string_view ending);

// Whether any stack has a frame in an installed file whose path begins so.
bool uses_file(const trace::Trace& trace, std::string_view start);
bool uses_function(const trace::Trace& trace, std::string_view name);

// Whether one of PyTorch's layers is making its weights.
bool is_building_module(const trace::Trace& trace, const trace::Site& site);

// The user's frames that led to `location`, innermost first.
std::vector<const trace::Frame*> callers_of(const trace::Trace& trace, const trace::Site& site,
                                            const trace::Frame* location);

// Either can be null.
struct Origin {
  const trace::Frame* location = nullptr;  // the innermost frame of the user's own code
  const trace::Frame* inside =
      nullptr;  // the library's or extension's frame beneath it that did the allocating
};

Origin origin_of(const trace::Trace& trace, trace::Layer layer, int64_t stack, int64_t native_stack);

inline Origin origin_of(const trace::Trace& trace, const trace::Site& site) {
  return origin_of(trace, site.layer, site.stack, site.native_stack);
}

// The same for many sites of one trace. Their stacks share most frames, and each is looked into once.
class Origins {
 public:
  explicit Origins(const trace::Trace& trace) : trace_(trace), is_users_(trace.frames.size()) {}

  Origin of(const trace::Site& site);

 private:
  const trace::Trace& trace_;
  std::vector<std::optional<bool>> is_users_;
};

// PyTorch's segments are accounted for by the tensors in them, where its allocator reports those.
bool is_explained_by_tensors(const trace::Trace& trace, const trace::Site& site);

}  // namespace gpumemtrace::analyzer
