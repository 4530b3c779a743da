// What the agent and the simulator saw of the job's set-up.
#pragma once
#include <map>

#include "trace/fact_names.h"
#include "trace/reader.h"

namespace gpumemtrace::analyzer {

// "8x512"
struct Shape {
  std::string text;
  int64_t batch_size = 0;
  double elements = 0;
};

class Facts {
 public:
  Facts() = default;
  Facts(const trace::Trace& trace, int64_t failure);

  // With `device`, for a fact that each GPU has its own of.
  std::optional<std::string> text(trace::FactName name, std::optional<int> device = {}) const;
  std::optional<int64_t> number(trace::FactName name) const;
  std::optional<Shape> shape(trace::FactName name) const;

 private:
  std::map<std::string, std::string> values_;
};

// In words. Empty where nothing was seen.
struct SetUp {
  std::optional<std::string> optimizer, precision, sharding, checkpointing;
};

SetUp set_up_of(const trace::Trace& trace, const Facts& facts);

// Whether the site is beneath torch.utils.checkpoint or its like, in the forward pass or as it is run again.
bool is_checkpointed(const trace::Trace& trace, const trace::Site& site);
bool has_checkpointed(const trace::Trace& trace);

// Whether PyTorch's cache is neither expandable nor a stream-ordered pool.
bool has_fixed_segments(const trace::Trace& trace);

}  // namespace gpumemtrace::analyzer
