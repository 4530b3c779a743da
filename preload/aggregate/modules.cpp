#include "preload/aggregate/modules.h"

#include <utility>

namespace gpumemtrace::aggregate {

// A job may make modules without end.
constexpr int64_t kMostKnownModules = 1 << 16, kMostWrittenModules = 1 << 17;

// Parents come before their children.
void Modules::learn(const std::vector<Inventory::Module>& modules) {
  if (std::ssize(known_) > kMostKnownModules + std::ssize(modules)) known_.clear();
  for (const Inventory::Module& module : modules) {
    Known& known = known_[module.address];
    if (!known.row.id) known.row.id = ++last_id_;
    const auto id_of = [&](const void* other) { return find(other) ? find(other)->id : 0; };
    trace::Module row = module.row;
    std::tie(row.id, row.model, row.layer) =
        std::tuple(known.row.id, id_of(module.model), id_of(module.layer));
    if (row.columns() != known.row.columns()) known = {std::move(row), module.layer};
  }
}

const trace::Module* Modules::find(const void* module) const {
  const auto found = known_.find(module);
  return found == known_.end() ? nullptr : &found->second.row;
}

int64_t Modules::refer_to(const void* module) {
  const auto found = known_.find(module);
  if (found == known_.end()) return 0;
  Known& known = found->second;
  if (known.is_written) return known.row.id;
  if (++written_ > kMostWrittenModules) return 0;
  known.is_written = true;
  unwritten_.push_back(known.row);
  refer_to(known.layer);
  return known.row.id;
}

void Modules::take_changes(std::vector<trace::Module>& out) { out = std::exchange(unwritten_, {}); }

}  // namespace gpumemtrace::aggregate
