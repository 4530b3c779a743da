// The pieces that the JSON of the summary, `leaks` and the diff is made of.
#pragma once
#include <nlohmann/json.hpp>

#include "analyzer/diff/diff.h"

namespace gpumemtrace::analyzer {

using Json = nlohmann::ordered_json;

constexpr int kJsonFormat = 1;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <class Range, class Convert>
Json array_of(const Range& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json joined(Json first, const Json& second);
std::string dump(const Json& json, int indent);
double seconds(int64_t ns);
Json device_json(int device);
Json owner_json(const ProcessSummary& process, int device);
Json phase_json(const trace::Trace& trace, int64_t phase, trace::Stage stage);

Json place_json(const Line& line);
Json line_json(const Line& line);
Json holder_json(const Holder& holder);
Json remedy_json(const Remedy& remedy);
Json aged_holder_json(const AgedHolder& holder);

// A finding without its verdict.
Json growth_json(const Summary& summary, const Finding& finding);
Json finding_json(const Summary& summary, const Finding& finding);

Json to_json(const Summary& summary);
Json to_json(const Diff& diff);

}  // namespace gpumemtrace::analyzer
