// The simulated GPUs that people ask for: a number of cards, by name or by size.
#pragma once
#include <cstdint>
#include <span>
#include <string>

namespace gpumemtrace::analyzer {

struct Card {
  const char* model;
  int nominal_gb;
  int64_t capacity_mib;  // as CUDA reports it, which is less than nvidia-smi's figure
  int capability;        // 86 is 8.6
  int multiprocessors;

  // With the size, if the model comes in several.
  std::string name() const;

  // What the simulator charges each process that uses the card, or what GPUMEMTRACE_SIM_CONTEXT says.
  int64_t context_bytes() const;
};

std::span<const Card> cards();

struct SimulatedGpus {
  int count;
  int64_t capacity_bytes;
  const Card* card = nullptr;  // null if only a size was given

  // "6 x A100-40GB", "2 x 24.0 GiB"
  std::string text() const;

  int64_t context_bytes() const;
};

// "6xA100-40GB", "H100", "h100:8", "2x24GiB", "24GB". Throws std::invalid_argument with what is expected.
SimulatedGpus parse_gpus(const std::string& text);

// "T4, V100-16GB, ..."
std::string card_names();

}  // namespace gpumemtrace::analyzer
