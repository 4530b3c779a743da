#include "analyzer/model/account.h"

#include <map>

#include "analyzer/model/code.h"
#include "analyzer/model/facts.h"
#include "analyzer/model/steady_state.h"
#include "analyzer/model/thresholds.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Category;
using trace::Failure;
using trace::Site;
using trace::Trace;
using Since = trace::Age;

// Format 4 has only what each site held, and that site's holders at some search.
Account account_by_sites(const Trace& trace, const Failure& failure) {
  const bool starts_later_stage =
      Facts(trace, failure.id).number("later_stage_steps").value_or(kStepsToSettle) < kStepsToSettle;
  const auto steady = steady_state(trace, failure.device, failure.time_ns, false);
  Account account;
  for (const auto& holding :
       std::ranges::equal_range(trace.holdings, failure.id, {}, &trace::Holding::failure)) {
    const Site& site = trace.site(holding.site);
    const History history = history_of(trace, site);
    if (site.device != failure.device || site.layer != trace::Layer::kTensor || history.empty()) continue;
    const std::vector<Holder> holders = holders_of(trace, {{&site, 0, 0}});
    Holder holder = holders.empty() ? Holder{} : holders.front();
    const bool is_copy = is_copying(trace.category(site.phase));
    Since since = holder.has(Trait::kTraceback) ? Since::kEarlierAttempt : Since::kCurrent;
    if (site.model_bytes >= kMost.of(holding.bytes)) {
      since = Since::kModel;
    } else if (holder.is_model()) {
      const bool is_earlier = steady && starts_later_stage && history.front().end_ns <= steady->last_ns;
      since = is_earlier ? Since::kUnusedModel : Since::kModel;
    } else if (is_copy || holder.is_notebooks()) {
      since = holder.path.empty() ? Since::kModel : Since::kEarlierStage;
    } else if (since == Since::kCurrent && history.back().least_bytes > kMost.of(holding.bytes) &&
               sum_of(history, &trace::SiteWindow::iterations) >= kFewestRepeats) {
      since = Since::kEarlierIteration;
    }
    account.push_back({{&site, holding.bytes, holding.blocks}, std::move(holder), since, Age::kCurrent});
  }
  return account;
}

bool is_idle(const Trace& trace, const Failure& failure, const AccountEntry& entry) {
  const Holder& holder = entry.holder;
  const Site& site = *entry.share.site;
  if (entry.since == Since::kLibrary) return false;
  // A model's call that has returned is work that has ended.
  if (entry.since == Since::kCurrent)
    return holder.has(Trait::kUnread) && site.stage == trace::Stage::kForward && failure.stage != site.stage;
  // Nothing of the job's can read these.
  if (holder.has(Trait::kUnread) || holder.has(Trait::kTraceback) || holder.has(Trait::kGarbage) ||
      holder.is_notebooks())
    return true;
  if (entry.since == Since::kUnusedModel) return true;
  if (entry.since == Since::kModel || entry.since == Since::kSetUp || holder.has(Trait::kLibrary))
    return false;
  // The job wants the value, and not the graph of the work that has ended.
  if (holder.has(Trait::kGraph) && site.stage == trace::Stage::kForward) return true;
  if (entry.since == Since::kEarlierStage) {
    const Category category = trace.category(site.phase);
    return (category == Category::kLoad || category == Category::kCheckpoint) && !holder.is_model() &&
           !holder.path.empty() && failure.phase && !is_copying(trace.category(failure.phase));
  }
  // A variable that will be read again carries state from one iteration or attempt to the next.
  if (holder.path.empty() || holder.path == holder.root()) return false;
  // What the line makes once, such as a mask, is there for later iterations.
  const bool is_being_replaced = site.stack == failure.stack && holder.path.find("[*]") == std::string::npos;
  return entry.since == Since::kEarlierAttempt || site.allocations > entry.share.blocks || is_being_replaced;
}

// What two paths from one variable begin with, in whole steps.
std::string common_path(const std::string& one, const std::string& other) {
  const auto is_step_end = [&](size_t at) {
    return std::ranges::all_of(std::array{&one, &other}, [&](const std::string* path) {
      return at == path->size() || std::string_view(".[").find((*path)[at]) != std::string::npos ||
             path->compare(at, 3, " > ") == 0;
    });
  };
  size_t end = std::ranges::mismatch(one, other).in1 - one.begin();
  while (end && !is_step_end(end)) --end;
  return one.substr(0, end);
}

// A variable of a library's function that is running means nothing to the user.
bool is_in_librarys_frame(const Trace& trace, const Failure& failure, const Holder& holder) {
  const auto nodes = path_of(trace, failure.stack);
  const auto is_in = [&](bool users) {
    return std::ranges::any_of(nodes, [&](const trace::Stack* node) {
      const trace::Frame& frame = trace.frame(node->frame);
      return is_users(frame) == users && holder.path.starts_with(frame.function.value_or("") + "(): ");
    });
  };
  return is_in(false) && !is_in(true);
}

Age age_of(const AccountEntry& entry) {
  if (entry.is_idle) return Age::kLeftOver;
  if (entry.since == Since::kModel) return Age::kModel;
  if (entry.since == Since::kLibrary || entry.holder.has(Trait::kLibrary)) return Age::kLibrary;
  return entry.since == Since::kCurrent || entry.since == Since::kSetUp ? Age::kCurrent : Age::kLeftOver;
}

}  // namespace

Account account_at(const Trace& trace, const Failure& failure) {
  Account account;
  for (const auto& row :
       std::ranges::equal_range(trace.failure_holders, failure.id, {}, &trace::FailureHolder::failure)) {
    account.push_back({{&trace.site(row.site), row.bytes, row.blocks},
                       {row.path, traits_named(row.traits), row.bytes, row.blocks, row.visible_bytes},
                       row.age,
                       Age::kCurrent});
  }
  if (account.empty()) account = account_by_sites(trace, failure);
  for (AccountEntry& entry : account) {
    entry.is_idle = is_idle(trace, failure, entry);
    entry.age = age_of(entry);
    if (entry.age == Age::kCurrent && is_in_librarys_frame(trace, failure, entry.holder)) entry.holder = {};
  }
  return account;
}

std::vector<AgedHolder> largest_holders(const Account& account) {
  constexpr size_t kMostHolders = 16;
  std::map<std::pair<Age, std::string>, std::pair<AgedHolder, int64_t>> by_variable;
  for (const auto& [share, holder, since, age, idle] : account) {
    // The work under way has many values that are on their way from one call to the next.
    const Holder named = age == Age::kCurrent && !holder.is_reachable() ? Holder{} : holder;
    const std::string root = named.is_reachable() ? named.root() : '\n' + named.traits.text();
    auto& [sum, largest] = by_variable[{age, root}];
    if (named.is_reachable()) sum.path = sum.blocks == 0 ? named.path : common_path(sum.path, named.path);
    if (age == Age::kModel && named.is_reachable()) sum.path = root;
    sum.age = age;
    sum.bytes += share.bytes;
    sum.blocks += share.blocks;
    sum.visible_bytes += named.visible_bytes;
    if (share.bytes <= largest) continue;
    largest = share.bytes;
    sum.traits = named.traits;
    if (!named.is_reachable()) sum.path = named.path;
  }
  std::vector<AgedHolder> holders;
  holders.reserve(by_variable.size());
  for (auto& [key, entry] : by_variable) holders.push_back(std::move(entry.first));
  std::ranges::stable_sort(holders, std::greater(), &Holder::bytes);
  holders.resize(std::min(holders.size(), kMostHolders));
  return holders;
}

}  // namespace gpumemtrace::analyzer
