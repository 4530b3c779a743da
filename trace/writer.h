// Creates a trace and commits changes to it.
#pragma once
#include <sys/types.h>

#include <filesystem>
#include <memory>

#include "trace/database.h"
#include "trace/rows.h"

namespace gpumemtrace::trace {

class Writer {
 public:
  // Creates `wanted`, or the first of name.1.db, name.2.db and so on that does not exist.
  explicit Writer(const std::filesystem::path& wanted);
  ~Writer();
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  // One transaction. Rows replace those with the same key; a row at position 0 begins its series
  // again, a slice, span or batch ends its own, and a failure replaces all that belongs to its id.
  void commit(Rows& changes);

  const std::filesystem::path& path() const { return path_; }

  // The only call that a forked child may make. Without it the trace looks alive for as long as the child is.
  void forget_in_child() noexcept;

 private:
  bool still_owns_descriptors() const;
  void remove_replaced(const Rows& changes);

  std::filesystem::path path_;
  int lock_descriptor_ = -1;
  ino_t inode_ = 0;
  std::unique_ptr<Database> database_;
  bool has_schema_ = false;
};

}  // namespace gpumemtrace::trace
