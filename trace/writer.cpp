#include "trace/writer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sqlite3.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "embedded/cupti_sql.h"
#include "embedded/detail_sql.h"
#include "embedded/iterations_sql.h"
#include "embedded/loops_sql.h"
#include "embedded/schema_sql.h"
#include "trace/high_descriptors.h"
#include "trace/secrets.h"
#include "trace/trimming.h"
#include "trace/writer_locks.h"

namespace gpumemtrace::trace {
namespace {

std::filesystem::path numbered(const std::filesystem::path& path, int number) {
  if (number == 0) return path;
  return path.parent_path() / fmt::format("{}.{}{}", path.stem().string(), number, path.extension().string());
}

// Two hosts may want one name, and on NFS only a link is refused by the server. Some mounts have no links.
bool move_unless_taken(const std::filesystem::path& from, const std::filesystem::path& to) {
  // SQLite would roll the journal of a trace that was deleted back into this one.
  if (access((to.string() + "-journal").c_str(), F_OK) == 0) return false;
  if (link(from.c_str(), to.c_str()) == 0) {
    unlink(from.c_str());
    return true;
  }
  const int reserved = open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (reserved < 0 && errno == EEXIST) return false;
  if (reserved < 0) throw std::system_error(errno, std::generic_category());
  close(reserved);
  std::filesystem::rename(from, to);
  return true;
}

// Rows that share a statement take about half as long.
template <class Row>
void store(Database& database, const std::vector<Row>& rows) {
  constexpr size_t kColumns = std::tuple_size_v<decltype(rows[0].columns())>, kValuesAtOnce = 320;
  std::span<const Row> rest = rows;
  for (const size_t count : {kValuesAtOnce / kColumns, size_t{1}}) {
    if (rest.size() < count) continue;
    const std::string slots = fmt::format("({})", fmt::join(std::vector(kColumns, '?'), ","));
    Statement& insert = database.prepared(
        fmt::format("REPLACE INTO {} VALUES {}", Row::kTable, fmt::join(std::vector(count, slots), ",")));
    for (; rest.size() >= count; rest = rest.subspan(count)) insert.run_on(rest.first(count));
  }
}

// Someone who has a query or an edit open holds up the writer, and must not end the recording by it.
void execute_when_unlocked(Database& database, const std::string& sql) {
  while (true) {
    try {
      return database.execute(sql);
    } catch (const SqliteError& error) {
      if (error.code != SQLITE_BUSY) throw;
    }
  }
}

}  // namespace

void add_fact(const std::filesystem::path& path, const Fact& fact) {
  Database database(path, Database::Access::kWrite);
  database.execute("PRAGMA synchronous = OFF");
  store(database, std::vector{fact});
}

Writer::Writer(const std::filesystem::path& wanted)
    : path_(wanted), draft_(wanted.parent_path() / ".gpumemtrace-XXXXXX") {
  Database::configure_library();
  keep_sqlite_descriptors_high();
  if (wanted.has_parent_path()) std::filesystem::create_directories(wanted.parent_path());
  hold(mkostemp(draft_.data(), O_CLOEXEC));
  try {
    open_database(draft_);
  } catch (...) {
    database_.reset();
    unlock_and_close(lock_descriptor_);
    unlink(draft_.c_str());
    throw;
  }
}

void Writer::hold(int descriptor) {
  if (descriptor < 0) throw std::system_error(errno, std::generic_category());
  lock_descriptor_ = moved_high(descriptor);
  inode_ = inode_of(lock_descriptor_);
  lock_through(lock_descriptor_);
}

void Writer::open_database(const std::string& path) {
  database_ = std::make_unique<Database>(path, Database::Access::kWrite);
  // A rollback journal, unlike WAL, is safe on NFS and leaves one file between commits. A killed process
  // loses nothing without fsync. Spilling the cache would need the lock before COMMIT.
  database_->execute("PRAGMA synchronous = OFF; PRAGMA cache_spill = OFF");
  // Once a commit's own pages fill the cache, each of its rows reads the pages that lead to it again.
  database_->execute("PRAGMA cache_size = -131072");
  // A statement with several rows has a journal of its own, which must not need a temporary folder.
  database_->execute("PRAGMA temp_store = MEMORY");
}

// The file gets its name only with its first commit, so a job that is killed leaves no empty trace.
void Writer::publish() {
  database_.reset();
  unlock_and_close(std::exchange(lock_descriptor_, -1));
  const std::filesystem::path wanted = path_;
  for (int number = 1; !move_unless_taken(draft_, path_); ++number) path_ = numbered(wanted, number);
  // If it cannot be opened, it is removed, and the next try makes no second trace.
  draft_ = path_;
  hold(open(path_.c_str(), O_RDWR | O_CLOEXEC));
  open_database(path_);
  draft_.clear();
}

Writer::~Writer() {
  if (still_owns_descriptors()) {
    database_.reset();
    unlock_and_close(lock_descriptor_);
  }
  std::ignore = database_.release();
  if (!draft_.empty()) unlink(draft_.c_str());
}

void Writer::forget_in_child() noexcept {
  if (still_owns_descriptors()) close(lock_descriptor_);
}

// A job that closes every descriptor gets our numbers back for files of its own.
bool Writer::still_owns_descriptors() const { return inode_of(lock_descriptor_) == inode_; }

void Writer::stage(Rows& changes) {
  if (!still_owns_descriptors()) throw Error("the job closed the trace's file descriptor");
  if (!has_journal_) execute_when_unlocked(*database_, "PRAGMA journal_mode = DELETE");
  has_journal_ = true;
  // With the lock taken here, no later statement is refused it. But taking it would fix a new file's
  // auto_vacuum.
  if (!std::exchange(is_in_transaction_, true))
    execute_when_unlocked(*database_, staged_.has_schema ? "BEGIN IMMEDIATE" : "BEGIN");
  if (!std::exchange(staged_.has_schema, true)) {
    // So rows that are staged and trimmed in one commit never lengthen the file.
    database_->execute("PRAGMA auto_vacuum = FULL");
    database_->execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {};\n{}{}{}{}{}",
                                   kApplicationId, kFormatVersion, embedded::schema_sql(),
                                   embedded::cupti_sql(), embedded::detail_sql(), embedded::loops_sql(),
                                   embedded::iterations_sql()));
  }
  mask_secrets(changes);
  remove_replaced(changes);
  std::vector process{changes.process};
  process[0].unlisted_events += staged_.trimmed_events;
  store(*database_, process);
  std::apply([&](const auto&... tables) { (store(*database_, tables), ...); }, changes.aggregate_tables());
  std::apply([&](const auto&... tables) { (store(*database_, tables), ...); }, changes.detail_tables());
  store(*database_, changes.events);
  std::apply([&](const auto&... tables) { (store(*database_, tables), ...); }, changes.listed_cupti_tables());
  is_within_read_limit_ = read_limit_.admits(changes, *database_);
}

int64_t Writer::trim_to(int64_t bytes) {
  constexpr double kLeastShare = 0.002;
  int64_t size = bytes_in_use(*database_);
  while (size > bytes) {
    const double excess = static_cast<double>(size - bytes) / static_cast<double>(size);
    const Trimmed trimmed = trim_lists(*database_, std::max(excess, kLeastShare));
    if (!trimmed.rows) break;
    staged_.trimmed_events += trimmed.events;
    database_->prepared("UPDATE process SET unlisted_events = unlisted_events + ?").run(trimmed.events);
    size = bytes_in_use(*database_);
  }
  return size;
}

void Writer::commit() {
  execute_when_unlocked(*database_, "COMMIT");
  database_->empty_cache_above(4 << 20);
  is_in_transaction_ = false;
  committed_ = staged_;
  if (!draft_.empty()) publish();
}

void Writer::roll_back() noexcept {
  try {
    database_->execute("ROLLBACK");
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): after most errors SQLite has done it
  }
  is_in_transaction_ = false;
  staged_ = committed_;
}

// Without a journal, which needs room. Only a row longer than a page, from a very long command, could be
// torn.
void Writer::update_in_place(const Process& process) {
  if (!still_owns_descriptors()) return;
  try {
    has_journal_ = false;
    database_->execute("PRAGMA journal_mode = MEMORY");
    database_->prepared("UPDATE process SET duration_ns = ?, exited = ?, exit_status = ?, dropped_events = ?")
        .run(process.duration_ns, process.exited, process.exit_status, process.dropped_events);
  } catch (const SqliteError&) {
    roll_back();
  }
}

bool Writer::is_deleted() const {
  struct stat status{};
  return fstat(lock_descriptor_, &status) == 0 && status.st_nlink == 0;
}

void Writer::remove_replaced(const Rows& changes) {
  Statement& timeline = database_->prepared("DELETE FROM timeline WHERE device = ? AND layer = ?");
  for (const TimelineWindow& window : changes.timeline) {
    if (window.position == 0) timeline.run(window.device, window.layer);
  }
  Statement& history = database_->prepared("DELETE FROM site_windows WHERE site = ?");
  for (const SiteWindow& window : changes.site_windows) {
    if (window.position == 0) history.run(window.site);
  }
  Statement& samples = database_->prepared("DELETE FROM loop_windows WHERE site = ? AND loop = ?");
  for (const LoopWindow& window : changes.loop_windows) {
    if (window.position == 0) samples.run(window.site, window.loop);
  }
  for (const LoopMark& mark : changes.loop_marks) {
    if (mark.position == 0) database_->prepared("DELETE FROM loop_marks WHERE loop = ?").run(mark.loop);
  }
  for (const FailureHolder& holder : changes.failure_holders) {
    if (holder.position == 0)
      database_->prepared("DELETE FROM failure_holders WHERE failure = ?").run(holder.failure);
  }
  for (const Slice& slice : changes.slices) {
    for (const char* table : {"slices", "slice_changes"}) {
      database_
          ->prepared(fmt::format("DELETE FROM {} WHERE device = ? AND layer = ? AND position >= ?", table))
          .run(slice.device, slice.layer, slice.position);
    }
  }
  for (const PhaseSpan& span : changes.phase_spans)
    database_->prepared("DELETE FROM phase_spans WHERE phase = ? AND position > ?")
        .run(span.phase, span.position);
  if (!changes.batches.empty())
    database_->prepared("DELETE FROM batches WHERE position > ?").run(changes.batches.back().position);
  for (const KindShare& share : changes.kinds) {
    if (share.position != 0) continue;
    database_->prepared("DELETE FROM kinds WHERE failure = ? AND device = ?")
        .run(share.failure, share.device);
  }
  // Only the latest failure's is kept.
  for (const Iteration& iteration : changes.iterations) {
    if (iteration.position != 0) continue;
    for (const char* table : {"iterations", "iteration_tensors"}) {
      const char* which = iteration.failure ? "failure > 0" : "failure = 0";
      database_->prepared(fmt::format("DELETE FROM {} WHERE {} AND device = ?", table, which))
          .run(iteration.device);
    }
  }
  for (const Holder& holder : changes.holders) {
    if (holder.position == 0) database_->prepared("DELETE FROM holders WHERE site = ?").run(holder.site);
  }
  for (const Failure& failure : changes.failures) {
    for (const char* table : {"holdings", "kinds", "facts", "events", "segments", "segment_blocks",
                              "failure_holders", "iterations", "iteration_tensors"}) {
      database_->prepared(fmt::format("DELETE FROM {} WHERE failure = ?", table)).run(failure.id);
    }
    for (const char* table : {"readings", "reading_shares", "neighbours"})
      database_->prepared(fmt::format("DELETE FROM {} WHERE moment = ?", table)).run(failure.id);
  }
  for (const Reading& reading : changes.readings) {
    for (const char* table : {"reading_shares", "neighbours"}) {
      database_->prepared(fmt::format("DELETE FROM {} WHERE moment = ? AND device = ?", table))
          .run(reading.moment, reading.device);
    }
  }
}

}  // namespace gpumemtrace::trace
