#include "preload/agent/reports.h"

#include <utility>

#include "preload/aggregate/ledger.h"
#include "preload/recorder/recorder.h"

namespace gpumemtrace::agent {
namespace {

// Never destroyed, because the job's threads can outlive main.
aggregate::Inventory& inventory_in_hand() {
  static auto* inventory = new aggregate::Inventory;
  return *inventory;
}

// An inventory that finds no memory is incomplete.
template <class Work>
void gather(Work work) noexcept try {
  work(inventory_in_hand());
} catch (const std::bad_alloc&) {
  recorder::add_notice("the host had no memory for the agent's inventory");
}

std::optional<std::string> if_known(const char* text) {
  return *text ? std::optional<std::string>(text) : std::nullopt;
}

}  // namespace

void add_label(uint64_t address, const char* kind, const char* module, const char* dtype, int trainable,
               bool in_use, const void* owner) noexcept {
  gather([&](aggregate::Inventory& inventory) {
    const aggregate::Label label{trace::named<trace::Kind>(kind).value_or(trace::Kind::kOther),
                                 if_known(module), if_known(dtype),
                                 trainable < 0 ? std::nullopt : std::optional(trainable != 0)};
    inventory.entries.push_back({address, label, in_use, owner});
  });
}

void add_module(const void* module, const char* name, const char* type, const void* model, const void* layer,
                int64_t weight_rows, int64_t weight_elements, int64_t other_elements,
                bool trainable) noexcept {
  gather([&](aggregate::Inventory& inventory) {
    inventory.modules.push_back(
        {module,
         model,
         layer,
         {0, name, type, 0, 0, weight_rows, weight_elements, other_elements, trainable}});
  });
}

void add_fact(const char* name, const char* value) noexcept {
  gather([&](aggregate::Inventory& inventory) { inventory.facts.emplace_back(name, value); });
}

void submit_inventory(int failed_device) noexcept {
  gather([&](aggregate::Inventory& inventory) {
    aggregate::Inventory whole = std::exchange(inventory, {});
    if (failed_device >= 0) whole.failed_device = failed_device;
    recorder::with_ledger([&](aggregate::Ledger& ledger) { ledger.add_inventory(whole); });
  });
}

}  // namespace gpumemtrace::agent
