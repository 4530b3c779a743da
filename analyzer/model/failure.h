// One out-of-memory error of PyTorch's, or one refusal of the driver's: what was held, what was needed, and
// whether the job went on.
#pragma once
#include "analyzer/model/account.h"
#include "analyzer/model/breakdown.h"
#include "analyzer/model/composition.h"
#include "analyzer/model/facts.h"
#include "analyzer/model/forecast.h"
#include "analyzer/model/sum.h"
#include "analyzer/model/thresholds.h"

namespace gpumemtrace::analyzer {

// What training holds whatever the batch, once it is under way.
struct FixedCosts {
  int64_t weights = 0, gradients = 0, optimizer = 0, step = 0, rest = 0;
  int64_t total() const { return weights + gradients + optimizer + step + rest; }
};

// What was asked for.
struct Request {
  std::optional<int64_t> bytes;  // a context or a module asks for no amount
  bool is_pinned, is_for_context;
  std::optional<std::string> api;
};

struct FailureSummary : trace::Failure {
  bool survived = false, is_copying = false;
  std::vector<Share> shares{};         // the device's tensors
  std::vector<Share> driver_shares{};  // and what is allocated there outside PyTorch's cache
  Line request{};
  std::vector<Line> held{};
  std::vector<AgedHolder> holders{};
  Breakdown kinds{};
  Composition composition{};  // of one that was fatal
  Facts facts{};
  int64_t stranded_bytes = 0;           // free, in segments that tensors keep
  std::optional<Sum> sum{};             // then or, failing that, as the job ended
  std::string library{};                // that was refused
  bool has_size = true;                 // a context or a module asks for no amount
  std::optional<int64_t> free_bytes{};  // on the card

  std::optional<int64_t> limit_bytes{};  // the most that PyTorch could have reserved
  std::optional<FixedCosts> fixed{};
  Forecast forecast{};        // of one that was fatal
  int64_t need_bytes = 0;     // at the peak that the job was heading for
  bool is_estimated = false;  // or else the need is a lower bound

  bool is_refusal() const { return layer != trace::Layer::kTensor; }
  // Or else by the fraction that the job allowed PyTorch.
  bool is_bound_by_card() const;
  // All that the request competed with.
  std::vector<Share> shares_in_the_way() const;
  Request refused() const;
  // Far larger than the model's usual ones.
  bool has_odd_batch() const;
  int64_t idle_bytes() const { return std::max<int64_t>(0, reserved_bytes - allocated_bytes); }
  // Whether a new model, which earlier training says nothing of, had yet to settle.
  bool starts_later_stage() const {
    return facts.number("later_stage_steps").value_or(kStepsToSettle) < kStepsToSettle;
  }
  std::optional<int64_t> shortfall_bytes() const;
  // What this one request lacked.
  int64_t lacking_bytes() const;
};

FailureSummary summarise_failure(const trace::Trace& trace, const trace::Failure& failure);

// As `lines_of`, with `request_bytes` more at the line that was refused.
std::vector<Line> lines_with_request(const trace::Trace& trace, const trace::Failure& failure,
                                     std::vector<Share> shares, int64_t request_bytes);

}  // namespace gpumemtrace::analyzer
