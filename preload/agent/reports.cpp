#include "preload/agent/reports.h"

#include <utility>

#include "preload/fold/ledger.h"
#include "preload/recorder/recorder.h"

namespace gpumemtrace::agent {
namespace {

// Never destroyed, because the job's threads can outlive main.
fold::Census& census_in_hand() {
  static auto* census = new fold::Census;
  return *census;
}

// A census that finds no memory is incomplete.
template <class Work>
void gather(Work work) noexcept try {
  work(census_in_hand());
} catch (const std::bad_alloc&) {
  recorder::add_notice("the host had no memory for the agent's census");
}

std::optional<std::string> if_known(const char* text) {
  return *text ? std::optional<std::string>(text) : std::nullopt;
}

}  // namespace

void add_label(uint64_t address, const char* kind, const char* module, const char* dtype, int trainable,
               bool in_use, const void* owner) noexcept {
  gather([&](fold::Census& census) {
    const fold::Label label{trace::named<trace::Kind>(kind).value_or(trace::Kind::kOther), if_known(module),
                            if_known(dtype), trainable < 0 ? std::nullopt : std::optional(trainable != 0)};
    census.entries.push_back({address, label, in_use, owner});
  });
}

void add_module(const void* module, const char* name, const char* type, const void* model, const void* layer,
                int64_t weight_rows, int64_t weight_elements, int64_t other_elements,
                bool trainable) noexcept {
  gather([&](fold::Census& census) {
    census.modules.push_back(
        {module,
         model,
         layer,
         {0, name, type, 0, 0, weight_rows, weight_elements, other_elements, trainable}});
  });
}

void add_fact(const char* name, const char* value) noexcept {
  gather([&](fold::Census& census) { census.facts.emplace_back(name, value); });
}

void submit_census(int failed_device) noexcept {
  gather([&](fold::Census& census) {
    fold::Census whole = std::exchange(census, {});
    if (failed_device >= 0) whole.failed_device = failed_device;
    recorder::with_ledger([&](fold::Ledger& ledger) { ledger.add_census(whole); });
  });
}

}  // namespace gpumemtrace::agent
