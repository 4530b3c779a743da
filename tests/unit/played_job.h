// A made-up job. It plays PyTorch and the agent for the real ledger, and its trace goes through a real file
// to the real analyzer.
#pragma once
#include <functional>
#include <map>

#include "analyzer/output/wording/wording.h"
#include "preload/aggregate/ledger.h"

namespace gpumemtrace::testing {

constexpr int64_t kMiB = 1 << 20, kNoLimit = kMiB << 20;

inline constexpr trace::EntryPoint kLoad{"Module.to", trace::Category::kLoad, trace::Role::kOperation},
    kPrepare{"Accelerator.prepare", trace::Category::kPrepare, trace::Role::kOperation},
    kSave{"Accelerator.save_state", trace::Category::kCheckpoint, trace::Role::kOperation},
    kGenerate{"generate", trace::Category::kGenerate, trace::Role::kOperation};

struct OutOfMemory : std::exception {};

using Address = uint64_t;
using Tensors = std::vector<Address>;

struct Tensor {
  std::string line;  // each line of job.py is in a function of its own, which names it
  int64_t bytes = 0;
  std::string holder{}, traits{};
  std::optional<trace::Kind> kind{};  // if an inventory can tell
  int8_t device = 0;
  Address address = 0;  // within a reserved segment; without one, it takes just its own bytes
};

struct Mode {
  bool eval = true, no_grad = true;
};

// The summary points into the traces, which a move leaves where they are.
struct Report : analyzer::Summary {
  std::unique_ptr<analyzer::Job> traces;

  // "leak at score, retained at load"; empty for a healthy job.
  std::string verdicts() const;
  const analyzer::PhaseSummary& phase(std::string_view name) const;
  const analyzer::FailureSummary& failure() const { return processes.at(0).failures.at(0); }
  analyzer::Wording words(const analyzer::Finding& finding) const {
    return wording_of(*processes.at(0).trace, finding);
  }
  std::optional<int64_t> figure(const analyzer::Finding& finding, std::string_view name) const;
  int64_t peak_bytes() const;
};

class PlayedJob {
 public:
  static constexpr int kLayers = 8;
  using Script = std::function<void(PlayedJob&)>;

  // An OutOfMemory that the script does not catch ends the job with status 1.
  static Report play(const Script& script, int64_t capacity = kNoLimit,
                     analyzer::Suppressions* suppressions = nullptr);

  Address allocate(Tensor tensor);
  Address reserve(const std::string& line, int64_t bytes);
  void free(Address address);
  void free_all(Tensors& tensors);
  void use(const std::string& line, int64_t bytes) { free(allocate({line, bytes})); }
  void call(const trace::EntryPoint& entry, const std::function<void()>& body);

  // A statement that the recorder follows. A plain C++ loop stands for one that it does not.
  void loop(const std::string& line, int64_t iterations, const std::function<void(int64_t)>& body);
  // The same in parts, for threads that take turns.
  void begin_loop(const std::string& line);
  void next_iteration();
  void end_loop();

  // One float32 model under Adam. Amounts are spread evenly over its layers, at the lines "weights",
  // "layer", "gradients" and "adam".
  void load_model(int64_t bytes, const trace::EntryPoint& entry = kLoad);
  void drop_model();
  void train_step(int64_t activation_bytes);
  void evaluate(int64_t activation_bytes, Mode mode = {});

  std::map<std::string, std::string> facts;  // for the next inventory
  uint32_t thread = 0;                       // that is running

 private:
  explicit PlayedJob(int64_t capacity) : capacity_(capacity) {}

  trace::StackId stack_of(const std::string& line);
  void apply(trace::Event event);
  void call(trace::Event enter, const std::function<void()>& body);
  void call_model(Mode mode, const std::function<void()>& body);
  void take(const std::string& line, int8_t device, int64_t bytes);
  void take_inventory(std::optional<int> failed_device);
  void find_holders(aggregate::Occasion occasion);
  analyzer::Job finish(int exit_status);

  aggregate::Ledger ledger_{false};
  std::vector<trace::Frame> frames_;
  std::map<Address, Tensor> live_;
  std::map<int, int64_t> reserved_;
  std::map<uint32_t, std::vector<uint64_t>> open_loops_;  // their keys, by thread
  Tensors weights_, optimizer_state_;
  int64_t capacity_, layer_bytes_ = 0, now_ = 0, passes_ = 0;
  Address next_address_ = 1;
  bool no_grad_ = false, in_backward_ = false;
};

}  // namespace gpumemtrace::testing
