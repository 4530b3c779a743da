#include "analyzer/output/sections/loop_words.h"

#include <fmt/format.h>

namespace gpumemtrace::analyzer {

std::string counted_loop_text(const CountedLoop& loop) {
  const trace::Frame* frame = loop.frame;
  if (!frame || !frame->line) return "the main loop";
  const std::string place =
      fmt::format("{}:{}", std::filesystem::path(source_path(*frame)).filename().string(), *frame->line);
  if (loop.is_inferred()) return "the loop around " + place;
  if (loop.rows.front()->kind == trace::LoopKind::kCalls)
    return fmt::format("the loop that calls {} ({})", frame->function.value_or("it"), place);
  return frame->source ? fmt::format("`{}` ({})", *frame->source, place) : "the loop at " + place;
}

Json counted_loop_json(const CountedLoop& loop) {
  return place_json({.location = loop.is_inferred() ? nullptr : loop.frame})["location"];
}

}  // namespace gpumemtrace::analyzer
