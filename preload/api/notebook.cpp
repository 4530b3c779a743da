// What a notebook tells of its cells. python/gpumemtrace/notebook/native.py declares the same functions.
#include "preload/recorder/recorder.h"
#include "preload/stacks/cells.h"

namespace gpumemtrace::api {
namespace {

// As a framework's loop does when it returns, it ends a hand-written one.
constexpr trace::EntryPoint kEndOfCell{"end of a cell", trace::Category::kOther, trace::Role::kLoop};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void gpumemtrace_notebook_add_cell(const char* cell, const char* text) noexcept try {
  stacks::add_cell(cell, text);
} catch (const std::bad_alloc&) {
  recorder::add_notice("the host had no memory for a cell's source");
}

void gpumemtrace_notebook_place_file(const char* file, const char* cell, int64_t lines_before,
                                     bool is_shared) noexcept try {
  stacks::place_file(file, {cell, lines_before, is_shared});
} catch (const std::bad_alloc&) {
  recorder::add_notice("the host had no memory for a cell's name");
}

void gpumemtrace_notebook_end_loop() noexcept {
  recorder::note({.action = trace::Action::kEnter, .entry = &kEndOfCell});
  recorder::note({.action = trace::Action::kReturn});
}
}
#pragma GCC visibility pop

}  // namespace gpumemtrace::api
