// What the report is drawn from. viewer/src/model/page.ts and detail.ts declare the fields.
#pragma once
#include <string>

#include "analyzer/diff/diff.h"

namespace gpumemtrace::analyzer {

enum class SourceLines : uint8_t { kShown, kLeftOut };

// The traces must have been read with their detail.
std::string report_page_json(const Summary& summary, SourceLines source);
std::string diff_page_json(const Diff& diff, SourceLines source);

}  // namespace gpumemtrace::analyzer
