#include "analyzer/diff/environment_changes.h"

#include <fmt/ranges.h>

#include <set>

#include "analyzer/model/facts.h"
#include "analyzer/model/quantities.h"

namespace gpumemtrace::analyzer {
namespace {

// By name. Ranks can differ, and a package can be installed twice.
using NamedValues = std::map<std::string, std::set<std::string>>;

std::optional<std::string> value_in(const NamedValues& values, const std::string& name) {
  const auto found = values.find(name);
  if (found == values.end()) return std::nullopt;
  return fmt::format("{}", fmt::join(found->second, " and "));
}

// Unless both lists are complete, what only one has may have gone unseen in the other run.
void add_changes(const NamedValues& before, const NamedValues& after, bool are_complete,
                 std::vector<ValueChange>& changes) {
  NamedValues all = before;
  all.insert(after.begin(), after.end());
  for (const auto& [name, values] : all) {
    ValueChange change{name, value_in(before, name), value_in(after, name)};
    if (change.old_value != change.new_value && (are_complete || (change.old_value && change.new_value)))
      changes.push_back(std::move(change));
  }
}

struct Installed {
  NamedValues versions;
  std::set<std::string> folders, on_stacks;

  explicit Installed(const Summary& run) {
    for (const ProcessSummary& process : run.processes) {
      for (const trace::Package& package : process.trace->packages) {
        versions[package.name].insert(package.version);
        folders.insert(package.folder);
        if (package.on_stacks) on_stacks.insert(package.name);
      }
    }
  }
};

NamedValues variables_of(const Summary& run) {
  NamedValues values;
  for (const ProcessSummary& process : run.processes) {
    for (const trace::Variable& variable : process.trace->variables)
      values[variable.name].insert(variable.value);
  }
  return values;
}

NamedValues observations_of(const Summary& run) {
  NamedValues values;
  const auto add = [&](const char* name, const std::optional<std::string>& value) {
    if (value) values[name].insert(*value);
  };
  for (const ProcessSummary& process : run.processes) {
    const trace::Trace& trace = *process.trace;
    // A script can choose this through a call, which no variable shows.
    if (std::ranges::any_of(trace.sites,
                            [&](const auto& site) { return is_explained_by_tensors(trace, site); }))
      add("PyTorch's segments", has_fixed_segments(trace) ? "fixed" : "expandable or pooled");
    if (const FailureSummary* failure = process.fatal_failure(); failure && failure->limit_bytes)
      add("limit at the failure", size_text(*failure->limit_bytes));
    add("Python", trace.process.python);
    add("optimizer", process.set_up.optimizer);
    add("precision", process.set_up.precision);
    add("sharding", process.set_up.sharding);
    add("activation checkpointing", process.set_up.checkpointing);
    for (const trace::Device& device : trace.devices) {
      if (device.name && device.capacity_bytes)
        add("GPU", fmt::format("{} ({})", *device.name, size_text(*device.capacity_bytes)));
    }
  }
  add("processes", std::to_string(run.processes.size()));
  return values;
}

}  // namespace

std::vector<ValueChange> changed_packages(const Summary& old_run, const Summary& new_run) {
  const Installed before(old_run), after(new_run);
  std::vector<ValueChange> changes;
  add_changes(before.versions, after.versions, before.folders.size() == after.folders.size(), changes);
  for (ValueChange& change : changes)
    change.on_stacks = before.on_stacks.contains(change.name) || after.on_stacks.contains(change.name);
  std::ranges::stable_sort(changes, std::greater(), &ValueChange::on_stacks);
  return changes;
}

std::vector<ValueChange> changed_settings(const Summary& old_run, const Summary& new_run) {
  std::vector<ValueChange> changes;
  add_changes(variables_of(old_run), variables_of(new_run), true, changes);
  add_changes(observations_of(old_run), observations_of(new_run), false, changes);
  return changes;
}

}  // namespace gpumemtrace::analyzer
