#include "trace/other_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>

namespace gpumemtrace::trace {
namespace {

using namespace std::string_view_literals;

struct Packing {
  std::string_view magic, what, command, compressed_ending{};
  size_t offset = 0;
};

constexpr std::array kPackings{
    Packing{"\x1f\x8b", "compressed with gzip", "gunzip", ".gz"},
    Packing{"\x28\xb5\x2f\xfd", "compressed with zstd", "unzstd", ".zst"},
    Packing{"\xfd\x37zXZ", "compressed with xz", "unxz", ".xz"},
    Packing{"BZh", "compressed with bzip2", "bunzip2", ".bz2"},
    Packing{"\x04\x22\x4d\x18", "compressed with lz4", "unlz4", ".lz4"},
    Packing{"PK\x03\x04", "a zip archive", "unzip", ".zip"},
    Packing{"7z\xbc\xaf", "a 7-Zip archive", "7z x", ".7z"},
    Packing{.magic = "ustar", .what = "a tar archive", .command = "tar -xf", .offset = 257}};

}  // namespace

std::string describe_other_file(const std::filesystem::path& path) {
  std::string start(512, '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  for (const Packing& packing : kPackings) {
    if (start.compare(packing.offset, packing.magic.size(), packing.magic) != 0) continue;
    const bool is_tar = path.stem().extension() == ".tar" || path.extension() == ".tgz";
    return fmt::format("it is {}: unpack it first, with `{}`", packing.what,
                       is_tar ? "tar -xf" : packing.command);
  }
  if (start.starts_with('\x80'))
    return "not a gpumemtrace trace: it is a pickle; `summary` reads PyTorch's snapshots";
  if (start.starts_with("version https://git-lfs"))
    return "it is a Git LFS pointer: run `git lfs pull` first";
  if (start.starts_with("\0\x05\x16\x07"sv))
    return "not a gpumemtrace trace: macOS keeps the attributes of another file in it";
  return "not a gpumemtrace trace: it is not an SQLite database";
}

bool is_only_compressed_copy(const std::filesystem::path& path) {
  std::error_code ignored;
  return path.stem().extension() == ".db" &&
         std::ranges::count(kPackings, path.extension().string(), &Packing::compressed_ending) &&
         !exists(path.parent_path() / path.stem(), ignored);
}

}  // namespace gpumemtrace::trace
