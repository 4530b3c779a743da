#include "preload/aggregate/refusals.h"

#include <algorithm>
#include <utility>

namespace gpumemtrace::aggregate {

static auto place_of_refusal(const trace::Event& event) {
  return std::tuple(event.stack, event.native_stack, event.api, int{event.device});
}

void Refusals::add(const trace::Event& refusal, const trace::Progress& progress) {
  for (Open& open : open_) {
    if (place_of_refusal(open.event) != place_of_refusal(refusal) || open.event.thread != refusal.thread ||
        open.step != progress.steps) {
      continue;
    }
    ++open.count;
    open.event.bytes = std::max(open.event.bytes, refusal.bytes);
    return;
  }
  // A job can go on being refused for ever, and never be given anything.
  constexpr size_t kMostOpen = 64;
  if (open_.size() == kMostOpen) settle([](const trace::Event&) { return true; });
  open_.push_back({refusal, progress.steps, 1});
}

template <class Rule>
void Refusals::settle(Rule is_answered) {
  std::erase_if(open_, [&](const Open& open) {
    const trace::Event& event = open.event;
    if (!is_answered(event)) return false;
    const trace::Refusal first{std::ssize(accounts_) + 1, event.device, event.stack,
                               event.native_stack,        event.api,    event.in_cache};
    Account& account = accounts_.try_emplace(place_of_refusal(event), Account{first}).first->second;
    if (std::exchange(account.step, open.step) != open.step) {
      ++account.row.steps;
      account.in_step = 0;
    }
    account.in_step += open.count;
    account.row.count += open.count;
    account.row.most_in_a_step = std::max(account.row.most_in_a_step, account.in_step);
    account.row.largest_bytes = std::max(account.row.largest_bytes, event.bytes);
    account.changed = true;
    return true;
  });
}

// The same line again or, without Python's lines to go by, as much memory from any.
static bool is_retry(const trace::Event& refusal, const trace::Event& allocation) {
  if (refusal.stack != allocation.stack) return false;
  return refusal.stack || refusal.native_stack == allocation.native_stack ||
         allocation.bytes >= refusal.bytes;
}

// PyTorch has recovered when it hands out a tensor.
bool Refusals::note_success(const trace::Event& allocation) {
  if (open_.empty()) [[likely]]
    return false;
  const bool is_tensor = allocation.space == trace::Space::kTensor;
  bool answers_other = false;
  settle([&](const trace::Event& refusal) {
    const bool is_answered = refusal.thread == allocation.thread && refusal.device == allocation.device &&
                             (refusal.in_cache ? is_tensor : !is_tensor && is_retry(refusal, allocation));
    answers_other |= is_answered && !refusal.in_cache;
    return is_answered;
  });
  return answers_other;
}

void Refusals::note_failure(const trace::Event& failure) {
  std::erase_if(open_, [&](const Open& open) {
    return open.event.thread == failure.thread && open.event.stack == failure.stack;
  });
}

void Refusals::settle_others() {
  settle([](const trace::Event& refusal) { return !refusal.in_cache; });
}

void Refusals::take_changes(std::vector<trace::Refusal>& out) {
  for (auto& [key, account] : accounts_) {
    if (std::exchange(account.changed, false)) out.push_back(account.row);
  }
}

}  // namespace gpumemtrace::aggregate
