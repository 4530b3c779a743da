// PyTorch's snapshots: as any bytes, and as well-formed pickles whose histories make no sense.
#include <fmt/format.h>

#include <array>
#include <fstream>
#include <sstream>

#include "analyzer/input/load.h"
#include "analyzer/output/text/text.h"
#include "analyzer/snapshots/replay.h"
#include "tests/fuzz/targets.h"

namespace gpumemtrace::fuzz {
namespace {

// Many times as fast as a summary, which goes through a file.
void replay_snapshot(const std::string& bytes) try {
  std::istringstream file(bytes);
  replay(analyzer::snapshots::parse_snapshot(file));
} catch (const trace::Error&) {
  return;
}

void summarise_snapshot(const std::string& bytes) try {
  const analyzer::Job job = analyzer::load_job({scratch_file("snapshot.pickle", bytes)});
  analyzer::Terminal out(stdout);
  print_summary(out, analyzer::summarise(job));
} catch (const trace::Error& refusal) {
  // Whatever the snapshot says, what is folded from it must be a sound trace.
  expect(std::string_view(refusal.what()).find("the trace is damaged") == std::string_view::npos);
}

std::string pickled(std::string_view text) {
  return fmt::format("\x8c{}{}", static_cast<char>(text.size()), text);
}

std::string pickled(int64_t number) {
  return "\x8a\x08" + std::string(reinterpret_cast<const char*>(&number), sizeof number);
}

std::string pickled_item(std::string_view key, const auto& value) { return pickled(key) + pickled(value); }
std::string pickled_list(std::string_view key, const std::string& items) {
  return pickled(key) + "](" + items + "e";
}

// A line of the job's, alone or as the caller of an operation; or autograd's thread, with a hook or none.
std::string pickled_stack(int64_t choice) {
  const auto frame = [](std::string_view file, std::string_view name, int64_t line) {
    return "}(" + pickled_item("filename", file) + pickled_item("name", name) + pickled_item("line", line) +
           "u";
  };
  const std::string job = frame("job.py", "main", choice % 2 + 1);
  const std::array stacks{job, frame("job.py", "forward", choice % 3 + 1) + job,
                          frame("/site-packages/torch/autograd/__init__.py", "backward", 1) + job,
                          frame("/site-packages/torch/autograd/function.py", "apply", 1), std::string()};
  return pickled_list("frames", stacks[choice % stacks.size()]);
}

}  // namespace

// Either the whole pickle, or changes to the sample: two bytes for a place, and one for its new value.
void snapshot_pickles(Input input) {
  if (input.empty() || input[0] % 2) return replay_snapshot("\x80" + std::string(input));
  std::string bytes = (std::ostringstream() << std::ifstream(SAMPLE_SNAPSHOT).rdbuf()).str();
  for (input.remove_prefix(1); input.size() >= 3; input.remove_prefix(3))
    bytes[(static_cast<uint8_t>(input[0]) << 8 | static_cast<uint8_t>(input[1])) % bytes.size()] = input[2];
  replay_snapshot(bytes);
}

// Four bytes make an entry or a segment: its kind and device, its address, its size, and its stack and time.
void snapshot_histories(Input input) {
  using analyzer::snapshots::Word;
  constexpr int kActions = 8, kUnit = 1 << 18;
  std::string segments;
  std::array<std::string, 2> histories;
  for (; input.size() >= 4; input.remove_prefix(4)) {
    const auto byte = [&](size_t at) -> int64_t { return static_cast<uint8_t>(input[at]); };
    const int64_t kind = byte(0) % (kActions + 2), device = byte(0) / 128, address = byte(1) * kUnit;
    const int64_t size = byte(2) < 240 ? byte(2) * (kUnit - 1) : int64_t{1} << (byte(2) - 214);
    const std::string frames = pickled_stack(byte(3));
    if (kind < kActions) {
      const auto action = static_cast<Word>(static_cast<int>(Word::kAlloc) + kind);
      histories[device] += fmt::format("}}({}{}{}{}{}u", pickled_item("action", trace::name_of(action)),
                                       pickled_item("addr", address), pickled_item("size", size),
                                       pickled_item("time_us", byte(3) << byte(3) % 44), frames);
    } else {
      const std::string block = fmt::format("}}({}{}{}u", pickled_item("size", size / 2),
                                            pickled_item("state", "active_allocated"), frames);
      segments += fmt::format("}}({}{}{}{}{}u", pickled_item("device", device),
                              pickled_item("address", address), pickled_item("total_size", size),
                              pickled_item("is_expandable", kind - kActions), pickled_list("blocks", block));
    }
  }
  summarise_snapshot("\x80\x04}(" + pickled_list("segments", segments) +
                     pickled_list("device_traces", "](" + histories[0] + "e](" + histories[1] + "e") + "u.");
}

}  // namespace gpumemtrace::fuzz
