// Traces and reports get shared, and a user's text holds tokens and passwords. docs/reference/promises.md
// says what becomes ***. What has been masked stays as it is when it is masked again.
#pragma once
#include <string>
#include <vector>

namespace gpumemtrace::trace {

struct Rows;

// For rows that are about to be stored, and for those that were read: older traces were stored unmasked.
void mask_secrets(Rows& rows);

// Joins the words with spaces. Only here is it still known where a value with blanks in it ends.
std::string masked_command(const std::vector<std::string>& words);

// For what the command adds to a finished trace.
void mask_text(std::string& text);
void mask_native_source(std::string& line);

}  // namespace gpumemtrace::trace
