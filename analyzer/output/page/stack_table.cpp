#include "analyzer/output/page/stack_table.h"

namespace gpumemtrace::analyzer {
namespace {

Json library_json(const trace::Frame& frame) {
  if (is_users(frame)) return nullptr;
  if (frame.module_offset) return std::filesystem::path(frame.file).filename().string();
  const auto installed = installed_path(frame.file);
  return installed ? trace::package_of(*installed) : "Python";
}

Json stack_frame_json(const trace::Frame& frame) {
  const std::string& path = source_path(frame);
  return {{"file", installed_path(path).value_or(path)},
          {"line", or_null(frame.line)},
          {"function", or_null(frame.function)},
          {"source", or_null(frame.source)},
          {"library", library_json(frame)}};
}

}  // namespace

int64_t StackTable::add_frame(const trace::Frame* frame) {
  if (!frame) return kNone;
  const auto [known, is_new] = by_address_.try_emplace(frame);
  if (!is_new) return known->second;
  Json json = stack_frame_json(*frame);
  const auto [listed, is_unlisted] = by_text_.try_emplace(dump(json, -1), frames_.size());
  if (is_unlisted) frames_.push_back(std::move(json));
  return known->second = listed->second;
}

int64_t StackTable::add_stack(const trace::Trace& trace, const trace::Site& site) {
  int64_t node = kNone;
  for (const int64_t stack : {site.stack, site.native_stack}) {
    const auto path = path_of(trace, stack);
    for (auto step = path.rbegin(); step != path.rend(); ++step) {
      const int64_t frame = add_frame(&trace.frame((*step)->frame));
      const auto [entry, is_new] = nodes_.try_emplace({node, frame}, node_frames_.size());
      if (is_new) {
        node_parents_.push_back(node);
        node_frames_.push_back(frame);
      }
      node = entry->second;
    }
  }
  return node;
}

Json StackTable::json() const {
  return {{"frames", frames_}, {"stacks", {{"parents", node_parents_}, {"frames", node_frames_}}}};
}

}  // namespace gpumemtrace::analyzer
