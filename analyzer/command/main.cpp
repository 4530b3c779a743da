// The command line of `gpumemtrace`.
#include <CLI/CLI.hpp>
#include <utility>

#include "analyzer/command/child.h"
#include "analyzer/command/commands.h"
#include "analyzer/command/help.h"
#include "analyzer/output/io/terminal.h"
#include "trace/environment.h"

namespace gpumemtrace::analyzer {
namespace {

using Command = int (*)(const Options&);

// An empty value is most often a variable of the shell's that was not set.
std::string unless_empty(const std::string& value) { return value.empty() ? "the value is empty" : ""; }

// It quotes the words that were refused, which a wildcard can have brought.
std::string usage_error(const CLI::App*, const CLI::Error& error) {
  return printable(error.what()) + "\nRun with --help for more information.\n";
}

void add_job(CLI::App& app) { app.add_option("CMD", "The job and its arguments")->required(); }

// Where the job's command begins, with or without a "--" before it; `count` if there is none. The parser must
// not see the job's arguments: it would take "--full" as ours, and "[1,2]" as two words.
int find_job(const CLI::App& app, int count, char** words) {
  const std::string_view name = count > 1 ? words[1] : "";
  if (name != "run" && name != "simulate" && name != "fit") return count;
  bool awaits_gpus = name == "simulate";
  for (int index = 2; index < count; ++index) {
    const std::string word = words[index];
    if (word == "--") return index + 1;
    if (!word.starts_with('-') && !std::exchange(awaits_gpus, false)) return index;
    const CLI::Option* option = app.get_subcommand(words[1])->get_option_no_throw(word);
    if (option && word.starts_with('-') && option->get_items_expected_min() > 0) ++index;
  }
  return count;
}

void add_traces(CLI::App& app, Options& options) {
  app.add_option("TRACE", options.traces,
                 "Trace files or PyTorch's snapshots, or a folder that holds one job's")
      ->required();
}

CLI::Option* add_analysis_options(CLI::App& app, Options& options) {
  app.add_option("--suppressions", options.suppressions, "Leaks to leave out: one leak:PATTERN a line")
      ->type_name("FILE")
      ->allow_extra_args(false);
  add_traces(app, options);
  return app.add_flag("--json", options.json, "Print JSON");
}

CLI::App& as_gate(CLI::App& app, Options& options) {
  app.add_flag("--allow-missing-ranks", options.allow_missing_ranks,
               "Pass a job of which some ranks have no trace");
  return app;
}

std::vector<CLI::Option*> add_shortcuts(CLI::App& app, SimulationOptions& options) {
  return {app.add_option("--steps", options.steps, "End the job after so many optimizer steps")
              ->type_name("N")
              ->check(CLI::Range(1, 1 << 30).description("")),
          app.add_flag("--no-weights", options.no_weights, "Load models from their configurations alone"),
          app.add_option("--as-rank", options.as_rank, "Run one process, as this rank of all the GPUs")
              ->type_name("R")
              ->check(CLI::Range(0, 1 << 20).description(""))};
}

std::vector<CLI::Option*> add_simulation_options(CLI::App& app, SimulationOptions& options) {
  std::vector<CLI::Option*> added = add_shortcuts(app, options);
  added.push_back(app.add_flag("--write-checkpoints", options.write_checkpoints,
                               "Really write the job's checkpoints, although their values are made up"));
  return added;
}

// CLI11 wraps a footer from 2.5 on, and an example could then not be pasted.
struct HelpFormatter : CLI::Formatter {
  HelpFormatter() { label("Needs", "only with"); }
  std::string make_footer(const CLI::App*) const override { return ""; }
  std::string make_help(const CLI::App* app, std::string name, CLI::AppFormatMode mode) const override {
    return Formatter::make_help(app, std::move(name), mode) + app->get_footer() + "\n";
  }
};

void describe(CLI::App& app, Options& options, Command& chosen) {
  app.formatter(std::make_shared<HelpFormatter>());
  const auto add = [&](const char* name, Command command, const char* description) -> CLI::App& {
    return *app.add_subcommand(name, description)->footer(help_footer(name))->callback([&chosen, command] {
      chosen = command;
    });
  };
  const auto set_gpus = [&options](const std::string& text) { options.gpus = text; };
  app.require_subcommand(1);
  app.failure_message(usage_error);
  app.set_version_flag("--version", "gpumemtrace " GPUMEMTRACE_VERSION);
  app.footer(help_footer(""));

  CLI::App& running = add("run", run, "Record a job, then print its summary");
  running
      .add_option("-o,--output", options.recording.output,
                  "A folder, or a file pattern with %p pid, %h host, %r rank")
      ->check(unless_empty)
      ->type_name("PATH");
  running
      .add_option_function<std::string>("--simulate", set_gpus,
                                        "Use simulated GPUs, and say whether the job fits")
      ->type_name("GPUS");
  for (CLI::Option* option : add_simulation_options(running, options.simulation)) option->needs("--simulate");
  running.add_flag("--native", options.recording.native, "Record native stacks for tensors too");
  running.add_flag("--full", options.recording.full, "Keep every event");
  running.add_flag("--kernels", options.recording.kernels, "Put kernels and copies on the timeline");
  running
      .add_option("--max-size", options.recording.max_size,
                  "Largest size of a trace; older events are dropped (default 1GiB)")
      ->check(unless_empty)
      ->type_name("SIZE");
  add_job(running);

  CLI::App& simulating = add("simulate", simulate, "Run a job on simulated GPUs, without recording it");
  simulating.add_option_function<std::string>("GPUS", set_gpus, "Such as 6xA100-40GB or 2x24GiB")->required();
  add_simulation_options(simulating, options.simulation);
  add_job(simulating);

  CLI::App& fitting =
      add("fit", find_what_fits, "Find what a job needs, or the largest batch that fits, with no GPU");
  fitting.add_option_function<std::string>("--simulate", set_gpus, "Such as 6xA100-40GB or 2x24GiB")
      ->type_name("GPUS")
      ->required();
  fitting
      .add_option("--vary", options.varied,
                  "What {NAME} in CMD stands for: the largest of LOW..HIGH that fits, or each of A,B,...")
      ->type_name("NAME=VALUES")
      ->allow_extra_args(false);
  fitting.add_flag("--json", options.json, "Print JSON");
  add_shortcuts(fitting, options.simulation);
  add_job(fitting);

  CLI::App& summarising =
      add("summary", summary, "Print the verdicts, then peaks, phases and the lines that held the memory");
  summarising.add_flag("--brief", options.brief, "Print only the verdicts and failures")
      ->excludes(add_analysis_options(summarising, options));
  summarising.add_option("--rank", options.ranks, "A rank to show in detail; may be given again")
      ->type_name("N")
      ->allow_extra_args(false)
      ->excludes("--brief", "--json");

  add_analysis_options(as_gate(add("leaks", leaks, "Print the leaks; exit 1 if there is one"), options),
                       options);

  CLI::App& reporting = add("report", report, "Write one HTML file with a timeline");
  reporting.add_option("-o,--output", options.report, "The file to write")
      ->type_name("FILE")
      ->capture_default_str();
  reporting.add_flag("--no-source", options.no_source, "Leave the text of source lines out");
  add_traces(reporting, options);

  CLI::App& comparing = as_gate(add("diff", diff, "Compare two runs; exit 1 on a regression"), options);
  comparing.add_flag("--json", options.json, "Print JSON");
  CLI::Option* page =
      comparing.add_option("--html", options.diff_page, "Also write a page with both timelines")
          ->check(unless_empty)
          ->type_name("FILE");
  comparing.add_flag("--no-source", options.no_source, "Leave the text of source lines out of the page")
      ->needs(page);
  comparing
      .add_option("--tolerance", options.tolerance,
                  "How far a peak or a leak may rise: a percentage or a size")
      ->capture_default_str();
  comparing.add_option("OLD", options.old_trace, "A trace, or a folder with the traces of one job")
      ->required();
  comparing.add_option("NEW", options.new_trace, "Likewise")->required();

  CLI::App& exporting =
      add("export", export_job, "Write a job for Perfetto, PyTorch's viewer or a flame graph");
  exporting
      .add_option("--format", options.format, "A Perfetto trace, PyTorch's memory snapshot, or folded stacks")
      ->required()
      ->check(CLI::IsMember({"perfetto", "snapshot", "folded"}));
  exporting.add_option("-o,--output", options.exported, "The file to write; stdout unless given")
      ->check(unless_empty)
      ->type_name("FILE");
  exporting
      .add_option("--at", options.moment,
                  "The moment of folded stacks (the peak unless given), or where a snapshot ends")
      ->check(CLI::IsMember({"peak", "failure", "end"}));
  exporting
      .add_option("--layer", options.layer,
                  "The layer of folded stacks; tensor, where there is one, or driver")
      ->check(CLI::IsMember({"tensor", "driver", "pinned", "imported"}));
  add_traces(exporting, options);

  CLI::App& watching = add("live", watch_job, "Show a running job, and its verdicts when it ends");
  watching
      .add_option_function<double>(
          "--interval",
          [&options](double seconds) {
            // CLI::Range would let "nan" pass.
            if (!(seconds >= 0.05 && seconds <= 86400))
              throw CLI::ValidationError("--interval", "it must be from 0.05 to 86400 seconds");
            options.interval_seconds = seconds;
          },
          "Between updates: 1 on a terminal or for Prometheus, and otherwise 10, unless given")
      ->type_name("SECONDS");
  CLI::Option* as_json = watching.add_flag("--json", options.json, "Print a line of JSON for each update");
  watching
      .add_option_function<std::string>(
          "--prometheus", [&options](const std::string& address) { options.prometheus = address; },
          "Serve /metrics until stopped, on 127.0.0.1 unless a host is given")
      ->type_name("[HOST:]PORT")
      ->excludes(as_json);
  add_traces(watching, options);

  add_traces(
      add("symbolize", symbolize, "Store native functions and lines in traces, before their binaries change"),
      options);

  CLI::App& examining =
      add("doctor", run_doctor, "Check the driver, CUPTI, NVML, Python and PyTorch, and try a recording");
  examining
      .add_option_function<std::string>(
          "--python", [&options](const std::string& path) { options.python = path; },
          "The job's interpreter; python on the PATH unless given")
      ->type_name("PATH");
  examining.add_option("--timeout", options.timeout_seconds, "How long each probe may take")
      ->type_name("SECONDS")
      ->check(CLI::Range(1, 86400).description(""))
      ->capture_default_str();
  add("probe", run_probe, "One of the doctor's probes")
      .group("")
      ->add_option("NAME", options.probe)
      ->required();

  add_traces(*add("early-warning", warn_early, "For the library").group(""), options);
  add_traces(*add("python-load", load_for_python, "For gpumemtrace.load()").group(""), options);
  add_traces(*add("python-explain", explain_for_python, "For gpumemtrace.holders()").group(""), options);
  add_traces(*add("python-traps", explain_for_notebook, "For %gpumemtrace").group(""), options);

  add("lib", lib, "Print the path of libgpumemtrace.so, for LD_PRELOAD");
}

int parse_and_run(int count, char** words) {
  CLI::App app("Tells where a job's GPU memory went.", "gpumemtrace");
  Options options;
  Command chosen = nullptr;
  describe(app, options, chosen);
  const int job = find_job(app, count, words);
  options.command.assign(words + job, words + count);
  try {
    app.parse(std::min(job + 1, count), words);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) ? kTrouble : kFine;
  }
  // A job's recorder gives these itself.
  if (options.command.empty() && chosen != run_probe) {
    for (const std::string& warning : find_mistyped_variables()) notify(warning);
  }
  const int status = chosen(options);
  if (fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot write the result");
  return status;
}

}  // namespace
}  // namespace gpumemtrace::analyzer

int main(int count, char** words) {
  using namespace gpumemtrace::analyzer;
  try {
    return parse_and_run(count, words);
  } catch (const CannotStart& error) {
    notify(error.what());
    return error.shell_status();
  } catch (const std::exception& error) {
    notify(error.what());
    return kTrouble;
  }
}
