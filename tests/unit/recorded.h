// Events go through the ledger into a real trace, which is read back.
#pragma once
#include <algorithm>

#include "preload/aggregate/ledger.h"
#include "tests/unit/catch.h"
#include "trace/reader.h"
#include "trace/temporary_folder.h"
#include "trace/writer.h"

namespace gpumemtrace::testing {

constexpr int kStacks = 20;

class Recorded {
 public:
  Recorded() {
    std::vector<trace::Stack> stacks;
    for (int id = 1; id <= kStacks; ++id) stacks.push_back({id, id / 2, 1});
    ledger_.add_stacks(stacks);
  }

  void apply(trace::Event event) {
    if (event.time_ns == 0) event.time_ns = now_ += 1000;
    ledger_.apply(event);
  }

  void wait(int64_t ns) { now_ += ns; }
  int64_t now_ns() const { return now_; }

  void commit() {
    trace::Rows rows;
    rows.frames.push_back({1, "job.py"});
    ledger_.take_changes(true, rows);
    writer_.commit(rows);
  }

  trace::Trace read() {
    commit();
    return trace::read(writer_.path(), trace::Depth::kDetail);
  }

  trace::LayerTotals totals(trace::Layer layer) {
    const auto layers = read().layers;
    const auto found = std::ranges::find(layers, layer, &trace::LayerTotals::layer);
    REQUIRE(found != layers.end());
    return *found;
  }

 private:
  TemporaryFolder folder_;
  trace::Writer writer_{folder_.path() / "trace.db"};
  aggregate::Ledger ledger_{false};
  int64_t now_ = 0;
};

}  // namespace gpumemtrace::testing
