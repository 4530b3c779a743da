#include "preload/stacks/cells.h"

#include <atomic>
#include <map>
#include <mutex>

namespace gpumemtrace::stacks {
namespace {

struct Notebook {
  std::mutex mutex;
  std::map<std::string, std::string> texts;
  std::map<std::string, CellPlace> places;
};

// Null in any other job. Never destroyed, because the job's threads can outlive main.
constinit std::atomic<Notebook*> open_notebook{nullptr};

Notebook& the_notebook() {
  static Notebook* const notebook = open_notebook = new Notebook;
  return *notebook;
}

}  // namespace

void add_cell(const std::string& cell, std::string text) {
  const std::lock_guard lock(the_notebook().mutex);
  the_notebook().texts[cell] = std::move(text);
}

void place_file(const std::string& file, CellPlace place) {
  const std::lock_guard lock(the_notebook().mutex);
  the_notebook().places[file] = std::move(place);
}

void move_into_cell(trace::Frame& frame) {
  Notebook* notebook = open_notebook;
  if (!notebook) return;
  const std::lock_guard lock(notebook->mutex);
  const auto found = notebook->places.find(frame.file);
  if (found == notebook->places.end()) return;
  const CellPlace& place = found->second;
  if (place.cell.empty() || (place.is_shared && frame.function != "<module>")) return;
  frame.file = place.cell;
  if (frame.line) *frame.line += place.lines_before;
}

std::optional<std::string> text_of_cell(const std::string& cell) {
  Notebook* notebook = open_notebook;
  if (!notebook) return std::nullopt;
  const std::lock_guard lock(notebook->mutex);
  const auto found = notebook->texts.find(cell);
  return found == notebook->texts.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace gpumemtrace::stacks
