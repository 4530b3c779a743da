// What inventories have told of the job's modules, which blocks know only by their addresses.
#pragma once
#include <unordered_map>

#include "preload/aggregate/inventory.h"

namespace gpumemtrace::aggregate {

class Modules {
 public:
  void learn(const std::vector<Inventory::Module>& modules);

  const trace::Module* find(const void* module) const;
  // The module's id, or 0. Its row is then written, and its layer's.
  int64_t refer_to(const void* module);
  void take_changes(std::vector<trace::Module>& out);

 private:
  struct Known {
    trace::Module row;
    const void* layer = nullptr;
    bool is_written = false;
  };

  std::unordered_map<const void*, Known> known_;
  std::vector<trace::Module> unwritten_;
  int64_t last_id_ = 0, written_ = 0;
};

}  // namespace gpumemtrace::aggregate
