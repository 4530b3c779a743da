#include "analyzer/command/help.h"

#include <fmt/format.h>

#include <sstream>

#include "analyzer/command/gpus.h"

namespace gpumemtrace::analyzer {
namespace {

struct Example {
  std::string_view subcommand, purpose, line;
};

constexpr Example kExamples[] = {
    {"", "Record a job, and learn where its memory went", "gpumemtrace run -o new/ python train.py"},
    {"", "Will it fit? This needs no GPU", "gpumemtrace fit --simulate A100-40GB python train.py"},
    {"", "Draw a recorded job's timeline", "gpumemtrace report -o report.html new/"},
    {"", "More on a subcommand", "gpumemtrace run --help"},
    {"run", "Record into a folder; give each run its own", "gpumemtrace run -o new/ python train.py"},
    {"run", "Will it fit on six cards? This needs no GPU",
     "gpumemtrace run --simulate 6xA100-40GB torchrun --nproc-per-node 6 train.py"},
    {"run", "The same in one process, for three steps, and with no weights on disk",
     "gpumemtrace run --simulate 6xA100-40GB --as-rank 0 --steps 3 --no-weights python train.py"},
    {"run", "Keep every event, within a size", "gpumemtrace run --full --max-size 200MB python train.py"},
    {"simulate", "Run CUDA code on a machine with no GPU", "gpumemtrace simulate H100 python train.py"},
    {"simulate", "Two cards of any size", "gpumemtrace simulate 2x24GiB python train.py"},
    {"fit", "What does it need, and which cards would hold it?",
     "gpumemtrace fit --simulate L4 python train.py"},
    {"fit", "The largest batch",
     "gpumemtrace fit --simulate L4 --vary batch=1..256 python train.py --batch {batch}"},
    {"fit", "With a flag and without; an empty value drops the word",
     "gpumemtrace fit --simulate L4 --vary flag=,--gradient_checkpointing python train.py {flag}"},
    {"summary", "All that is known of a job", "gpumemtrace summary new/"},
    {"summary", "Only the verdicts", "gpumemtrace summary --brief new/"},
    {"summary", "For a script", "gpumemtrace summary --json new/"},
    {"summary", "What torch.cuda.memory._dump_snapshot() wrote", "gpumemtrace summary dump_snapshot.pickle"},
    {"leaks", "Fail a CI step on a leak", "gpumemtrace leaks new/"},
    {"leaks", "Leave out those that are known", "gpumemtrace leaks --suppressions known.supp new/"},
    {"report", "Write gpumemtrace.html", "gpumemtrace report new/"},
    {"report", "To pass on without your code", "gpumemtrace report --no-source -o report.html new/"},
    {"diff", "What changed?", "gpumemtrace diff old/ new/"},
    {"diff", "Allow a rise, and draw both runs",
     "gpumemtrace diff --tolerance 200MiB --html diff.html old/ new/"},
    {"export", "For Perfetto", "gpumemtrace export --format perfetto -o job.pftrace new/"},
    {"export", "For a flame graph of what was left", "gpumemtrace export --format folded --at end new/"},
    {"live", "In a second terminal, while the job runs", "gpumemtrace live new/"},
    {"live", "Update less often", "gpumemtrace live --interval 60 new/"},
    {"live", "For Prometheus to scrape", "gpumemtrace live --prometheus 9835 new/"},
    {"symbolize", "After recording with LD_PRELOAD, and before rebuilding", "gpumemtrace symbolize new/"},
    {"doctor", "Check this machine", "gpumemtrace doctor"},
    {"doctor", "With the job's own interpreter", "gpumemtrace doctor --python .venv/bin/python"},
    {"lib", "Record a job without `run`", "LD_PRELOAD=$(gpumemtrace lib) python train.py"}};

std::string cards_paragraph() {
  constexpr size_t kWidth = 80;
  std::string text = "GPUS is a number of cards and their size or name, as in 2x24GiB or 6xA100-40GB:";
  std::istringstream names(card_names());
  for (std::string name; names >> name;) {
    const size_t column = text.size() - text.rfind('\n');
    text += (column + name.size() > kWidth ? "\n  " : " ") + name;
  }
  return text + "\n\n";
}

}  // namespace

std::string help_footer(std::string_view subcommand) {
  std::string text;
  if (subcommand == "fit") {
    text +=
        "It implies --no-weights and --steps 10. The exit status is 0 if something fits,\n"
        "1 if nothing does, and 2 if that is unknown.\n\n";
  }
  if (subcommand == "run" || subcommand == "simulate" || subcommand == "fit") text += cards_paragraph();
  text += "Examples:";
  for (const Example& example : kExamples) {
    if (example.subcommand == subcommand)
      text += fmt::format("\n  # {}\n  {}", example.purpose, example.line);
  }
  return text;
}

}  // namespace gpumemtrace::analyzer
