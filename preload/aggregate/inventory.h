// What the agent reports from one inspection of the job's objects.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "trace/iteration_rows.h"

namespace gpumemtrace::aggregate {

struct Label {
  trace::Kind kind = trace::Kind::kOther;
  std::optional<std::string> module{}, dtype{};
  std::optional<bool> trainable{};
  auto operator<=>(const Label&) const = default;
};

struct Inventory {
  struct Entry {
    uint64_t address;
    Label label;
    bool in_use;
    const void* module;
  };
  struct Module {
    const void *address, *model, *layer;
    trace::Module row;  // without its ids
  };
  std::vector<Entry> entries;
  std::vector<Module> modules;
  std::vector<std::pair<std::string, std::string>> facts;
  std::optional<int> failed_device;
};

struct HeldBlock {
  uint64_t address;
  std::string path, traits;
  int64_t visible_bytes;
  int64_t full_bytes =
      0;  // of a bounded holder: the block's bytes, scaled to its container's greatest length
};

}  // namespace gpumemtrace::aggregate
