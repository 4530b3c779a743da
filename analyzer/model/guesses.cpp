#include "analyzer/model/guesses.h"

#include <fmt/format.h>

#include <sstream>

#include "trace/users_code.h"

namespace gpumemtrace::analyzer {

Guess guess_in(const std::string& stack, const std::string& jobs_folder) {
  Guess guess;
  std::istringstream fields(stack);
  const auto next = [&](std::string& field) { return !std::getline(fields, field, '\t').fail(); };
  const auto is_pytorchs = [](const trace::Frame& frame) {
    return trace::installed_path(frame.file).value_or("").starts_with("torch/");
  };
  for (std::string file, line, function; !guess.location && next(file) && next(line) && next(function);) {
    trace::Frame frame{.file = file, .function = function, .line = strtoll(line.c_str(), nullptr, 10)};
    if (jobs_folder.size() > 1 && file.starts_with(jobs_folder + '/'))
      frame.folder_length = jobs_folder.size() + 1;
    if (trace::is_users_python(frame)) {
      guess.location = frame;
    } else if (trace::installed_path(file) &&
               (!guess.inside || (is_pytorchs(*guess.inside) && !is_pytorchs(frame)))) {
      guess.inside = frame;
    }
  }
  return guess;
}

std::string stack_of(const Guess& guess) {
  std::string stack;
  for (const auto& frame : {guess.inside, guess.location}) {
    if (frame)
      stack +=
          fmt::format("{}\t{}\t{}\t", frame->file, frame->line.value_or(0), frame->function.value_or(""));
  }
  return stack;
}

}  // namespace gpumemtrace::analyzer
