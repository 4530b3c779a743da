#include "analyzer/model/recurrence.h"

#include <algorithm>
#include <cmath>

#include "analyzer/model/code.h"
#include "analyzer/model/libraries.h"
#include "analyzer/model/operations.h"

namespace gpumemtrace::analyzer {
namespace {

bool is_model_call(const trace::Frame& frame) {
  return frame.function == "forward" || frame.function.value_or("").ends_with("_call_impl") ||
         is_users(frame);
}

// A constructor's loop can hold operations, as it moves each layer to the GPU. Training it cannot.
bool is_in_unseen_operation(const trace::Trace& trace, const trace::Site& site) {
  const auto path = path_of(trace, site.stack);
  const auto outermost = std::ranges::find_if(path.rbegin(), path.rend(), [&](const trace::Stack* node) {
    return is_operation(trace.frame(node->frame));
  });
  if (outermost == path.rend()) return false;
  const auto& function = trace.frame((*outermost)->frame).function;
  return function == "forward" ||
         (function == "__init__" && trace.category(site.phase) == trace::Category::kLoad);
}

// A library has loops of its own: NCCL takes hundreds of pages for one communicator. Had a Python loop
// brought the job back here, it would have been recorded.
Iterations::Basis basis_without_interruptions(const trace::Trace& trace, const trace::Site& site) {
  if (site.layer == trace::Layer::kTensor || library_of(trace, site) == kOwnCode)
    return Iterations::kUninterrupted;
  return site.stack && trace.format >= trace::Loop::kSinceFormat ? Iterations::kInOneOperation
                                                                 : Iterations::kInUnseenCalls;
}

Iterations count_by_stacks(const trace::Trace& trace, const trace::Site& site) {
  const auto path = path_of(trace, site.stack);
  const auto outermost = std::ranges::find_if(path.rbegin(), path.rend(), [&](const trace::Stack* node) {
    return is_operation(trace.frame(node->frame));
  });
  int64_t seen = path.empty() ? 0 : std::min(site.allocations, path.front()->visits);
  auto otherwise = basis_without_interruptions(trace, site);
  if (outermost != path.rend()) {
    // At most once for each call of the operation, and fewer if only some calls come this way.
    for (auto node = outermost == path.rbegin() ? outermost : outermost - 1; node != path.rend(); ++node) {
      seen = std::min(seen, (*node)->visits);
    }
    otherwise = is_model_call(trace.frame((*outermost)->frame)) ? Iterations::kInUnseenCalls
                                                                : Iterations::kInOneOperation;
  }
  return seen >= kFewestIterations ? Iterations{Iterations::kSeen, seen}
                                   : Iterations{otherwise, site.allocations};
}

}  // namespace

Iterations count_iterations(const trace::Trace& trace, const trace::Site& site, History part) {
  using trace::SiteWindow;
  const History all = history_of(trace, site);
  const bool agent_counted = site.in_operation || sum_of(all, &SiteWindow::iterations) >= kFewestRepeats;
  if (agent_counted && !is_in_unseen_operation(trace, site))
    return {Iterations::kSeen, sum_of(part, &SiteWindow::iterations)};
  const Iterations whole = count_by_stacks(trace, site);
  const int64_t hits = sum_of(all, &SiteWindow::hits);
  const double share = static_cast<double>(sum_of(part, &SiteWindow::hits)) / static_cast<double>(hits);
  return {whole.basis, std::llround(share * static_cast<double>(std::min(whole.count, hits)))};
}

}  // namespace gpumemtrace::analyzer
