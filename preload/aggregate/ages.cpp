#include "preload/aggregate/ages.h"

#include <algorithm>
#include <ranges>

namespace gpumemtrace::aggregate {

using trace::Age;

// A loop over layers or weights is part of one piece of work.
bool Ages::does_the_work(const OpenLoop& open) const {
  return open.row && open.row->kind != trace::LoopKind::kInOperation &&
         (open.row->model_calls > 0 || failure_.progress.passes == 0);
}

int64_t Ages::current_since(uint32_t thread) const {
  for (const OpenLoop& open : std::views::reverse(loops_.open_on(thread))) {
    if (does_the_work(open)) return open.iteration_began;
  }
  return failure_.stage == trace::Stage::kNone && !is_training_ ? failure_.progress.allocations
                                                                : loops_.last_model_call_on(thread);
}

const OpenLoop* Ages::loop_that_left(const Block& block) const {
  for (const OpenLoop& open : loops_.open_on(block.thread)) {
    if (does_the_work(open) && block.number > open.run_began && block.number <= open.iteration_began)
      return &open;
  }
  return nullptr;
}

Age Ages::age_of(const Block& block) const {
  const trace::Site& site = accounts_.site(block.site);
  const trace::Progress& now = failure_.progress;
  const OpenLoop* loop = loop_that_left(block);
  if (block.is_workspace) return Age::kLibrary;
  if (block.use == Use::kOver) return Age::kUnusedModel;
  if (block.use == Use::kNow) {
    const bool is_built_again =
        loop && !block.is_activation &&
        (site.last_allocation > loop->iteration_began || site.stack == failure_.stack);
    return is_built_again ? Age::kUnusedModel : Age::kModel;
  }
  const auto was_cut_short = [&](const Attempt& attempt) {
    return attempt.thread == block.thread && block.number > attempt.began && block.number <= attempt.failed;
  };
  if (std::any_of(attempts_.begin(), attempts_.end() - 1, was_cut_short)) return Age::kEarlierAttempt;
  // Training that has made two steps has called all the models that it needs.
  if (block.use == Use::kNotYet && now.steps < 2 && !loop) return Age::kModel;
  const bool waits_for_backward =
      is_training_ && block.is_activation && !block.no_grad &&
      static_cast<uint32_t>(now.backwards) - block.backwards <= (failure_.stage == trace::Stage::kBackward) &&
      site.stage != trace::Stage::kBackward;
  const bool is_of_this_call = site.in_operation && site.phase == failure_.phase &&
                               site.stage == failure_.stage &&
                               block.passes == static_cast<uint32_t>(now.passes) && !loop;
  // An iteration can have stages of its own, such as sampling and then training.
  constexpr uint32_t kPassesOfAStage = 6;
  const uint32_t passes_since = static_cast<uint32_t>(now.passes) - block.passes;
  const bool is_of_this_iteration =
      block.number > current_since(block.thread) && passes_since < kPassesOfAStage;
  if (waits_for_backward || is_of_this_call || is_of_this_iteration) return Age::kCurrent;
  if (loop) return Age::kEarlierIteration;
  const bool is_old = passes_since >= 2;
  return is_old || (site.in_operation && site.stage == trace::Stage::kNone) ? Age::kEarlierStage
                                                                            : Age::kSetUp;
}

void Ages::begin(const trace::Failure& failure, uint32_t thread, bool is_training) {
  constexpr size_t kMostAttempts = 64;
  failure_ = failure;
  is_training_ = is_training;
  if (attempts_.size() == kMostAttempts) attempts_.erase(attempts_.begin());
  attempts_.push_back({thread, current_since(thread), failure.progress.allocations});
}

void Ages::list(const std::vector<HeldBlock>& found, std::vector<trace::FailureHolder>& out) const {
  FlatMap<uint64_t, const HeldBlock*> by_address;
  for (const HeldBlock& held : found) by_address[held.address] = &held;
  const HeldBlock unknown{};
  std::map<std::tuple<int64_t, Age, std::string_view, std::string_view>, trace::FailureHolder> sums;
  for (const auto& [address, block] : tensors_.all()) {
    if (block.number > failure_.progress.allocations || accounts_.site(block.site).device != failure_.device)
      continue;
    const auto known = by_address.find(address);
    const HeldBlock& held = known == by_address.end() ? unknown : *known->second;
    const Age age = age_of(block);
    trace::FailureHolder& sum = sums[{block.site, age, held.path, held.traits}];
    if (sum.blocks++ == 0) sum = {failure_.id, 0, block.site, age, held.path, held.traits, 0, 1};
    sum.bytes += block.bytes;
    sum.visible_bytes += held.visible_bytes;
  }
  int64_t position = 0;
  for (auto& [key, sum] : sums) out.emplace_back(std::move(sum)).position = position++;
}

}  // namespace gpumemtrace::aggregate
