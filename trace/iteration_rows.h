// One struct for each table of iterations.sql, which explains the fields.
#pragma once
#include "trace/phase.h"
#include "trace/row.h"

namespace gpumemtrace::trace {

constexpr size_t kMostIterations = 2048;

struct Peak {
  static constexpr int64_t kSinceFormat = 6;
  int device = 0;
  int64_t bytes = 0, site = 0, steps = 0, stranded_bytes = 0;
  TRACE_ROW(peaks, device, bytes, site, steps, stranded_bytes)
};

struct Iteration {
  static constexpr int64_t kSinceFormat = 6;
  int64_t failure = 0;
  int device = 0;
  int64_t position = 0, first_allocation = 0, last_allocation = 0, peak_bytes = 0, carried = 0;
  ModelInput input{};
  TRACE_ROW(iterations, failure, device, position, first_allocation, last_allocation, peak_bytes, carried,
            input.batch_size, input.elements, input.has_tokens)
};

struct IterationTensor {
  static constexpr int64_t kSinceFormat = 6;
  int64_t failure = 0;
  int device = 0;
  int64_t iteration = 0, position = 0;
  std::optional<int64_t> freed_after{};
  int64_t site = 0, module = 0;
  std::optional<std::string> node{};
  Kind kind = Kind::kOther;
  std::optional<std::string> dtype{};
  std::optional<bool> trainable{};
  bool no_grad = false;
  int64_t bytes = 0, blocks = 0;
  TRACE_ROW(iteration_tensors, failure, device, iteration, position, freed_after, site, module, node, kind,
            dtype, trainable, no_grad, bytes, blocks)
};

struct Module {
  static constexpr int64_t kSinceFormat = 6;
  int64_t id = 0;
  std::string name{}, type{};
  int64_t model = 0, layer = 0, weight_rows = 0, weight_elements = 0, other_elements = 0;
  bool trainable = false;
  TRACE_ROW(modules, id, name, type, model, layer, weight_rows, weight_elements, other_elements, trainable)
};

struct IterationRows {
  std::vector<Peak> peaks;
  std::vector<Iteration> iterations;
  std::vector<IterationTensor> iteration_tensors;
  std::vector<Module> modules;

  auto iteration_tables() { return std::tie(peaks, iterations, iteration_tensors, modules); }
};

}  // namespace gpumemtrace::trace
