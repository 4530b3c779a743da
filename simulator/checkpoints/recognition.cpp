#include "simulator/checkpoints/recognition.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "simulator/checkpoints/real_files.h"

namespace simulator::checkpoints {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kZip = "PK\3\4", kLegacyTorch = "\x8a\x0a\x6c\xfc\x9c\x46";

// For those whose contents do not tell: compressed, cut short, or in another format.
constexpr const char* kWeights =
    "@(*.@(pt|pth|ckpt|safetensors|distcp)?(.gz|.bz2|.xz|.zst|.tar)|"
    "@(checkpoint|ckpt|model)*([-_0-9])?(.pkl|.bin).@(gz|bz2|xz|zst))";
// Source, text and media, of which a folder may hold millions.
constexpr const char* kOtherFormats =
    "*.@(py|pyc|pyi|c|cpp|cu|h|o|so|sh|md|txt|log|out|err|csv|tsv|json|jsonl|yaml|yml|xml|html|jpg|jpeg|JPEG|"
    "png|"
    "wav|flac|mp3|mp4|npy|parquet|arrow)";
// Weights, features or embeddings may be in these. Earlier ones are kept, though a folder of them is no
// checkpoint.
constexpr const char* kArrays = "*.@(npy|npz|pkl|pickle|joblib|h5|hdf5|onnx)";
// Each is a sure sign of a folder that save_pretrained, save_state, a trainer or
// torch.distributed.checkpoint wrote.
constexpr const char* kMarkers[] = {"model.safetensors",
                                    "model.safetensors.index.json",
                                    "pytorch_model.bin",
                                    "pytorch_model.bin.index.json",
                                    "diffusion_pytorch_model.safetensors",
                                    "model_index.json",
                                    "adapter_config.json",
                                    "tokenizer_config.json",
                                    "preprocessor_config.json",
                                    "scheduler_config.json",
                                    "trainer_state.json",
                                    "random_states_0.pkl",
                                    "zero_to_fp32.py",
                                    "__0_0.distcp"};
// What else they write there. Such a folder is often a trainer's output_dir too, with logs and results.
constexpr const char* kCompanions =
    "@(?(adapter_|generation_|tokenizer_|processor_|preprocessor_|video_preprocessor_|scheduler_)config.json|"
    "*.@(safetensors|bin).index.json|model_index.json|?(diffusion_)pytorch_model*.bin|"
    "@(adapter_model|training_args|optimizer|scheduler|sampler)?(_+([0-9])).bin|"
    "@(tokenizer|spiece|sentencepiece.bpe).model|tokenizer.json|vocab.@(json|txt)|merges.txt|added_tokens."
    "json|"
    "special_tokens_map.json|chat_template.@(json|jinja)|trainer_state.json|random_states_+([0-9]).pkl|"
    "zero_to_fp32.py|latest|.metadata)";
// What scripts write beside their weights, and need in order to load them.
constexpr const char* kDescriptions =
    "?(model_|train_|training_|trainer_)@(config|cfg|meta|metadata|info|args|opt|params|hparams|state|"
    "trainer|"
    "vocab|tokenizer).@(json|yaml|yml|toml|pkl|txt)";
// The endings of a file that is named after the weights, as ck1.json is after ck1.pt.
constexpr const char* kSidecars = "*.@(json|yaml|yml|toml|pkl|meta|md5|sha256)";
// The names by which trainers and scripts find a folder to resume from.
constexpr const char* kNumberedFolder =
    "?(tmp[-_])?(@(checkpoint|ckpt|model)[-_])"
    "+(@(checkpoint|ckpt|global_step|step|epoch|iter)?([-_=])+([0-9])?([-_]))?(.tmp)";
constexpr const char* kLatest = "@(latest|@(last|latest)_checkpoint*)?(.txt)";
constexpr const char* kLogs =
    "@(*.log?(.*)|?(*[-_.])log*.txt|std@(out|err)*|*.@(csv|tsv|jsonl|out|err)|*@(result|metrics|trace)*|"
    "*snap*.pickle|events.out.tfevents.*|*.@(db|sqlite|sqlite3)?(-journal|-wal|-shm))";

bool is_named(const fs::path& path, const char* pattern) {
  return fnmatch(pattern, path.filename().c_str(), FNM_EXTMATCH) == 0;
}

// Eight bytes give the length of a header in JSON.
bool is_safetensors(std::string_view head) { return head.size() > 9 && head.substr(4, 6) == "\0\0\0\0{\""sv; }

// A pickle of torch's magic number. From protocol 4 on, a frame's length comes first.
bool is_legacy_torch(std::string_view head) {
  return head.starts_with('\x80') && head.substr(0, 20).find(kLegacyTorch) != std::string_view::npos;
}

bool is_text(std::string_view head) {
  return std::ranges::all_of(head, [](unsigned char byte) { return byte >= '\t'; });
}

bool is_weights(const fs::path& file) {
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored) || (!could_be_weights(file) && is_log(file))) return false;
  // Python's lists of paths have this ending too.
  if (file.extension() == ".pth") return !is_text(head_of(file));
  if (is_named(file, kWeights)) return true;
  const std::string head = head_of(file);
  return is_legacy_torch(head) || is_safetensors(head) ||
         (head.starts_with(kZip) && head.find("/data.pkl") != std::string::npos);
}

bool has_entry(const fs::path& folder, const auto& is_wanted) {
  std::error_code ignored;
  return std::ranges::any_of(fs::directory_iterator(folder, ignored), is_wanted);
}

bool is_library_folder(const fs::path& folder) {
  return std::ranges::any_of(kMarkers,
                             [&](const char* name) { return access((folder / name).c_str(), F_OK) == 0; });
}

// Whether older weights are in it, or at most so many folders below it. Remembered, since it is asked for
// each file of a folder that is being deleted.
bool holds_weights(const fs::path& folder, int depth = 0) {
  thread_local auto* known = new std::map<std::pair<std::string, int>, bool>;
  if (const auto found = known->find({folder, depth}); found != known->end()) return found->second;
  const auto is_older_weights = [](const fs::path& file) {
    return could_be_weights(file) && !is_own(file) && is_weights(file);
  };
  const auto leads_to_weights = [&](const fs::directory_entry& entry) {
    std::error_code ignored;
    return !entry.is_symlink(ignored) && entry.is_directory(ignored) && holds_weights(entry, depth - 1);
  };
  const bool holds = depth > 0 ? holds_weights(folder) || has_entry(folder, leads_to_weights)
                               : is_library_folder(folder) || has_entry(folder, is_older_weights);
  return (*known)[{folder, depth}] = holds;
}

// A project's own folder may hold weights, and is no checkpoint for that.
bool holds_working_folder(const fs::path& folder) {
  std::error_code ignored;
  return (fs::current_path(ignored) / "").native().starts_with((folder / "").native());
}

bool is_sidecar(const fs::path& file, const auto& is_wanted) {
  if (!is_named(file, kSidecars) || is_log(file)) return false;
  const std::string stem = file.parent_path() / file.stem();
  return std::ranges::any_of(std::array{"", ".pt", ".pth", ".ckpt", ".safetensors", ".bin"},
                             [&](const char* ending) { return is_wanted(stem + ending); });
}

bool is_made_up_file(const fs::path& file) {
  std::error_code ignored;
  return fs::is_regular_file(fs::symlink_status(stored_path(file), ignored));
}

bool is_below(fs::path path, const auto& is_wanted) {
  while (path.has_relative_path()) {
    path = path.parent_path();
    if (is_wanted(path)) return true;
  }
  return false;
}

bool is_in_numbered_checkpoint(const fs::path& file) {
  const auto is_numbered = [](const fs::path& folder) {
    return is_named(folder, kNumberedFolder) && holds_weights(folder);
  };
  return is_below(file, is_numbered) && !is_log(file);
}

bool looks_like_checkpoint(const fs::path& file) {
  std::error_code ignored;
  if (fs::is_symlink(file, ignored) && fs::is_directory(file, ignored)) return holds_weights(file);
  const fs::path folder = file.parent_path();
  return is_weights(file) || (is_named(file, kCompanions) && is_library_folder(folder)) ||
         (is_description(file) && !holds_working_folder(folder) && holds_weights(folder)) ||
         is_sidecar(file, is_weights) || is_in_numbered_checkpoint(file);
}

}  // namespace

bool may_begin_checkpoint(std::string_view bytes) {
  return bytes.starts_with(kZip) || is_legacy_torch(bytes) || is_safetensors(bytes);
}

bool is_checkpoint(const fs::path& file) {
  std::error_code ignored;
  const bool has_arrays = is_named(file, kArrays) && !is_log(file) && fs::is_regular_file(file, ignored);
  return !is_own(file) && (has_arrays || looks_like_checkpoint(file));
}

bool goes_with_checkpoint(const fs::path& file) {
  constexpr int kDepth = 2;  // as in run/checkpoints/best/model.pt
  const fs::path folder = file.parent_path();
  std::error_code ignored;
  if (is_own(file)) return false;
  if (holds_working_folder(folder)) return looks_like_checkpoint(file);
  // Such as 1_Pooling/config.json, in a model of Sentence Transformers.
  const fs::path above = folder.parent_path();
  if (is_description(file) && !holds_working_folder(above) && is_library_folder(above)) return true;
  return holds_weights(folder, kDepth) || is_in_numbered_checkpoint(file) ||
         (fs::is_symlink(file, ignored) && looks_like_checkpoint(file));
}

bool is_log(const fs::path& file) { return is_named(file, kLogs); }

bool is_description(const fs::path& file) { return is_named(file, kDescriptions); }

bool could_be_weights(const fs::path& file) { return !is_named(file, kOtherFormats); }

bool could_be_copy(const fs::path& file, const fs::path& source) {
  return file.filename() == source.filename() || is_named(file, kWeights);
}

bool holds_made_up_file(const fs::path& folder) {
  return has_entry(stored_path(folder), [](const fs::directory_entry& entry) {
    std::error_code ignored;
    return !entry.is_symlink(ignored) && entry.is_regular_file(ignored);
  });
}

bool is_in_made_up_folder(const fs::path& file) {
  const auto is_made_up_folder = [](const fs::path& folder) {
    return is_named(folder, kNumberedFolder) && holds_made_up_file(folder);
  };
  return is_below(file, is_made_up_folder) && !is_log(file);
}

bool is_part_of_made_up_checkpoint(const fs::path& file) {
  if (!has_redirected_anything()) return false;
  const fs::path folder = file.parent_path();
  const bool is_new = access(folder.c_str(), F_OK) != 0 || is_own(folder);
  return is_in_made_up_folder(file) || is_sidecar(file, is_made_up_file) ||
         (is_new && is_description(file) && !holds_working_folder(folder) && holds_made_up_file(folder));
}

bool names_made_up_checkpoint(const fs::path& file) {
  return is_named(file, kLatest) && access(stored_path(file.parent_path()).c_str(), F_OK) == 0;
}

}  // namespace simulator::checkpoints
