// What layers, kinds and the parts of a finding are called, in the terminal and on the page alike.
#pragma once
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

struct Label {
  std::string_view name, meaning;
};

Label label_of(trace::Layer layer);
Label label_of(trace::Kind kind);
Label label_of(TensorRole role);
Label label_of(Age age);
// Its meaning is empty where the name and the headline explain themselves.
Label label_of(Verdict verdict);

// "tensors" or "CUDA memory", for the layer in which ranks and GPUs are compared.
std::string_view compared_text(trace::Layer layer);

// What a finding's lines did. The terminal has room only for the brief form.
struct LinesLabel {
  std::string_view brief, whole;
};
LinesLabel lines_label(const Finding& finding);

// Whether it is more than advice.
bool is_alarm(const Finding& finding);

// Whether there is no finding, and no growth that may be one.
bool has_no_fault(const Summary& summary);

// Empty unless a holder was to be expected, and none was found.
std::string_view missing_holder_text(const Summary& summary, const Finding& finding);

}  // namespace gpumemtrace::analyzer
