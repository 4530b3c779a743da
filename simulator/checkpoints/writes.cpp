// Notices a checkpoint as it is written from memory, and stores a checkpoint's zeros as holes. What comes
// from the simulated device is nearly all zeros.
#include <linux/fs.h>
#include <sys/uio.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>

#include "simulator/checkpoints/changes.h"
#include "simulator/checkpoints/hook.h"
#include "simulator/checkpoints/recognition.h"

// The C library's own name for write, where a thread can be cancelled as it cannot in a bare system call.
EXPORT ssize_t __write(int descriptor, const void* bytes, size_t size);

namespace simulator::checkpoints {
namespace {

constexpr size_t kBlock = 4096, kLeastWithHoles = 4 * kBlock;

bool is_in_store(int descriptor) {
  bool is = false;
  if (is_hooked() && has_redirected_anything()) attempt([&] { is = is_stored(path_of(descriptor)); });
  return is;
}

bool is_zeros(std::string_view bytes) {
  return bytes[0] == 0 && memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

// Only where the file has no data yet, which is past its end or, since safetensors sets the length first, in
// a hole.
bool skip(int descriptor, size_t size) {
  const off_t start = check(lseek(descriptor, 0, SEEK_CUR)), end = start + static_cast<off_t>(size);
  const off_t data = lseek(descriptor, start, SEEK_DATA);
  const bool is_empty = data < 0 ? errno == ENXIO : data >= end;
  if (is_empty && end > lseek(descriptor, 0, SEEK_END)) check(ftruncate(descriptor, end));
  check(lseek(descriptor, is_empty ? end : start, SEEK_SET));
  return is_empty;
}

void write_with_holes(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    // The first part ends with a block of the file, so that the others begin with one.
    size_t size = kBlock - check(lseek(descriptor, 0, SEEK_CUR)) % kBlock;
    const bool is_hole = is_zeros(bytes.substr(0, size));
    while (size < bytes.size() && is_zeros(bytes.substr(size, kBlock)) == is_hole) size += kBlock;
    size = std::min(size, bytes.size());
    bytes.remove_prefix(is_hole && skip(descriptor, size) ? size
                                                          : check(__write(descriptor, bytes.data(), size)));
  }
}

// Nothing if it is an ordinary write.
std::optional<ssize_t> write_checkpoint(int descriptor, std::span<const iovec> parts) {
  const auto bytes_of = [](const iovec& part) {
    return std::string_view(static_cast<char*>(part.iov_base), part.iov_len);
  };
  if (!is_hooked() || parts.empty()) return std::nullopt;
  // A program may write a word from any address, to learn whether it can be read.
  if (parts[0].iov_len > sizeof(long) && may_begin_checkpoint(bytes_of(parts[0]))) {
    const int error = attempt([&] {
      if (lseek(descriptor, 0, SEEK_CUR) == 0 && is_made_up(bytes_of(parts[0]))) redirect(descriptor);
    });
    if (error) return Failure(error);
  }
  size_t size = 0;
  for (const iovec& part : parts) size += part.iov_len;
  if (size < kLeastWithHoles || !is_in_store(descriptor) || (fcntl(descriptor, F_GETFL) & O_APPEND))
    return std::nullopt;
  const int error = attempt([&] {
    for (const iovec& part : parts) write_with_holes(descriptor, bytes_of(part));
  });
  return error ? Failure(error) : static_cast<ssize_t>(size);
}

}  // namespace

HOOK(ssize_t, write, int descriptor, void* bytes, size_t size) {
  const iovec part{bytes, bytes ? size : 0};
  const auto written = write_checkpoint(descriptor, {&part, 1});
  return written ? *written : __write(descriptor, bytes, size);
}

HOOK(ssize_t, writev, int descriptor, const iovec* parts, int count) {
  const auto written = write_checkpoint(descriptor, {parts, static_cast<size_t>(std::max(count, 0))});
  return written ? *written : syscall(SYS_writev, descriptor, parts, count);
}

// These would fill the holes, or copy a checkpoint out of the store unseen. Callers fall back on read and
// write.
HOOK(ssize_t, sendfile, int to, int from, off_t* offset, size_t size) {
  return is_in_store(to) || is_in_store(from) ? Failure(EINVAL)
                                              : syscall(SYS_sendfile, to, from, offset, size);
}
ALIAS(sendfile64, sendfile);

HOOK(ssize_t, copy_file_range, int from, off_t* from_offset, int to, off_t* to_offset, size_t size,
     unsigned flags) {
  return is_in_store(to) || is_in_store(from)
             ? Failure(EXDEV)
             : syscall(SYS_copy_file_range, from, from_offset, to, to_offset, size, flags);
}

HOOK(long, ioctl, int descriptor, unsigned request, long argument) {
  if (request == FICLONE && is_in_store(static_cast<int>(argument))) return Failure(EXDEV);
  return syscall(SYS_ioctl, descriptor, request, argument);
}

}  // namespace simulator::checkpoints
