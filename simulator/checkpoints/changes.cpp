#include "simulator/checkpoints/changes.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "simulator/checkpoints/layout.h"
#include "simulator/checkpoints/real_files.h"
#include "simulator/checkpoints/recognition.h"

namespace simulator::checkpoints {
namespace {

using enum Entry::State;

thread_local int saving_depth;
thread_local int last_read = -1;  // if the last file that was opened is in the store

Entry entry_at(const fs::path& path) { return resolve(AT_FDCWD, path.c_str(), false); }

// A module that is first imported during a save is compiled as ever.
bool is_being_saved(const Entry& entry) {
  return saving_depth > 0 && entry.path.native().find("/__pycache__") == std::string::npos;
}

bool is_copying_to(const Entry& file) {
  const int descriptor = std::exchange(last_read, -1);
  if (descriptor < 0) return false;
  const fs::path source = path_of(descriptor);
  return is_stored(source) && lseek(descriptor, 0, SEEK_CUR) == 0 && could_be_copy(file.path, source);
}

// Whether a new file here belongs in the store, whatever it is to hold.
bool must_be_stored(const Entry& file) {
  // What the job has moved away it means to keep.
  if (file.is_covered || !(file.is_real() || file.state == kDeleted)) return true;
  if (file.state == kDeleted && is_description(file.path)) return true;
  return (file.real_type && (S_ISDIR(file.real_type) || is_checkpoint(file.path))) ||
         is_part_of_made_up_checkpoint(file.path) || names_made_up_checkpoint(file.path);
}

void note_folder(const fs::path& folder) { append_to_list(kFolders, folder.native() + '\0'); }

void make_stored_folder(const fs::path& folder) {
  if (access(stored_path(folder).c_str(), F_OK) == 0) return;
  if (folder.has_relative_path()) make_stored_folder(folder.parent_path());
  // Not create_directory: a process that outlives the run finds the store gone.
  fs::create_directories(stored_path(folder));
  if (is_own(folder)) note_folder(folder);
}

// Leaves the entry's place in the store empty, and returns it.
fs::path clear_stored(const Entry& entry) {
  make_stored_folder(entry.path.parent_path());
  fs::path stored = stored_path(entry.path);
  if (!entry.is_real()) fs::remove_all(stored);
  return stored;
}

// Makes way for a real file.
void clear_real(const Entry& entry) {
  if (!entry.is_direct) make_real_folder(entry_at(entry.path.parent_path()));
  if (entry.state != kDeleted) return;
  unlink(entry.path.c_str());
  unlink(stored_path(entry.path).c_str());
}

void hide(const Entry& entry, std::string_view whiteout) {
  const fs::path stored = clear_stored(entry);
  if (entry.real_type) fs::create_symlink(whiteout, stored);
}

// Gives this process's descriptors of one file to its copy.
void reopen(const fs::path& file, const fs::path& copy) {
  for (const int old : open_descriptors()) {
    if (path_of(old) != file) continue;
    const int fresh = static_cast<int>(check(open(copy.c_str(), fcntl(old, F_GETFL) | O_CLOEXEC)));
    lseek(fresh, lseek(old, 0, SEEK_CUR), SEEK_SET);
    dup3(fresh, old, fcntl(old, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
    close(fresh);
  }
}

// Even to another file system, as the store's may be.
void move_anywhere(const fs::path& from, const fs::path& to) {
  if (rename(from.c_str(), to.c_str()) == 0) return;
  if (errno != EXDEV) fail(errno);
  fs::remove(to);
  fs::copy(from, to, fs::copy_options::copy_symlinks | fs::copy_options::recursive);
  reopen(from, to);
  fs::remove_all(from);
}

// Takes along what the job put beside the weights before it saved them.
void move_earlier_files(const fs::path& weights) {
  thread_local auto* searched = new std::set<fs::path>;
  const auto take = [](const fs::path& file) {
    std::error_code ignored;
    if (fs::is_regular_file(file, ignored) && is_part_of_made_up_checkpoint(file) && is_own(file) &&
        entry_at(file).is_real())
      move_anywhere(file, stored_path(file));
  };
  for (const char* ending : {".json", ".yaml"}) take(fs::path(weights).replace_extension(ending));
  // In an older folder, a file of the run's may stand in for one that it deleted.
  const fs::path folder = weights.parent_path();
  if (!is_own(folder)) return;
  // Once is enough, since a job may save a file for each sample. A numbered folder may be made again.
  if (!searched->insert(folder).second && !is_in_made_up_folder(weights)) return;
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(folder, ignored)) take(file);
}

// Gives the store a file of its own here, and returns its path.
fs::path store_file(const Entry& file, bool keeps_contents) {
  if (file.state == kStored) return file.actual;
  fs::path stored = clear_stored(file);
  if (file.exists() && file.is_real() && is_own(file.path)) {
    move_anywhere(file.path, stored);
  } else if (file.exists() && keeps_contents) {
    if (const int error = copy_contents(file.actual, stored)) fail(error);
  } else if (file.exists()) {
    close(static_cast<int>(check(creat(stored.c_str(), 0666))));
  }
  if (file.is_real()) restore(file.path);
  return stored;
}

void add_stored_folder(const Entry& folder, mode_t mode) {
  make_stored_folder(folder.path.parent_path());
  const fs::path stored = stored_path(folder.path);
  // Another rank may be doing the same, so nothing but a whiteout is removed.
  if (folder.is_whiteout()) unlink(stored.c_str());
  check(mkdir(stored.c_str(), mode));
  if (!S_ISDIR(folder.real_type)) return;
  std::error_code ignored;
  for (const fs::path& old : fs::directory_iterator(folder.path))
    fs::create_symlink(folder.state == kMoved ? kMovedLink : kDeletedLink, stored / old.filename(), ignored);
}

void remove_empty_folder(const Entry& folder, std::string_view whiteout) {
  if (folder.is_real()) return void(check(rmdir(folder.path.c_str())));
  if (!children(folder).empty()) fail(ENOTEMPTY);
  const bool is_gone = folder.state == kMerged && rmdir(folder.path.c_str()) == 0;
  is_gone ? void(clear_stored(folder)) : hide(folder, whiteout);
}

bool holds_checkpoint(const Entry& entry) {
  if (!entry.is_real()) return true;
  if (!S_ISDIR(entry.type)) return goes_with_checkpoint(entry.path);
  return !is_own(entry.path) && std::ranges::any_of(children(entry), holds_checkpoint);
}

// Shows a real file under another name, at no cost in disk.
void refer_to(const Entry& file, const fs::path& stored) {
  if (S_ISLNK(file.type)) return fs::copy_symlink(file.actual, stored);
  fs::create_symlink(std::string(kRenamedLink) + file.actual.native(), stored);
}

// A text or a picture stays beside the weights when their folder is moved, until the job writes another in
// its place. Returns whether it has now really moved.
bool finish_move(const Entry& file) {
  if (file.state != kMoved || !S_ISREG(file.real_type) || could_be_weights(file.path) ||
      is_description(file.path) || is_checkpoint(file.path))
    return false;
  std::error_code ignored;
  const std::string target = std::string(kRenamedLink) + file.path.native();
  std::vector<fs::path> links;
  for (const fs::path& stored : fs::recursive_directory_iterator(stored_path("/"), ignored))
    if (fs::read_symlink(stored, ignored) == target) links.push_back(stored);
  if (links.size() != 1) return false;
  const Entry place = entry_at(visible_path(links[0]));
  if (place.real_type || place.is_covered) return false;
  clear_real(place);
  move_anywhere(file.path, place.path);
  unlink(links[0].c_str());
  unlink(stored_path(file.path).c_str());
  return true;
}

// Whether the move has nothing to do with checkpoints, given that what is moved has not.
bool can_really_move(const Entry& from, const Entry& to) {
  return S_ISDIR(from.type) ? to.is_real() && !to.is_covered : !is_being_saved(to) && !must_be_stored(to);
}

void move_file(const Entry& from, const Entry& to) {
  // A reader must find the old file or the new one, so what is there is replaced, and not cleared.
  make_stored_folder(to.path.parent_path());
  if (!from.is_real()) {
    fs::rename(stored_path(from.path), stored_path(to.path));
    hide(from, kMovedLink);
  } else if (is_own(from.path)) {
    move_anywhere(from.path, stored_path(to.path));
  } else {
    refer_to(from, clear_stored(to));
    hide(from, kMovedLink);
  }
  if (to.is_real() && is_own(to.path)) unlink(to.path.c_str());
  move_earlier_files(to.path);
}

// File by file, since its logs are to move and its checkpoints to stay.
void move_folder(const Entry& from, const Entry& to) {
  if (!to.exists()) add_stored_folder(to, 0777);
  const bool is_made_up = holds_made_up_file(from.path);
  for (const Entry& entry : children(from)) {
    const Entry place = entry_at(to.path / entry.path.filename());
    const bool is_real_log = entry.is_real() && S_ISREG(entry.type) && is_log(entry.path);
    const bool must_stay = is_real_log ? is_checkpoint(entry.path)
                                       : holds_checkpoint(entry) || (is_made_up && !is_log(entry.path));
    if (!must_stay && can_really_move(entry, place)) {
      clear_real(place);
      move_anywhere(entry.path, place.path);
    } else {
      S_ISDIR(entry.type) ? move_folder(entry, place) : move_file(entry, place);
    }
  }
  remove_empty_folder(entry_at(from.path), kMovedLink);
}

}  // namespace

void begin_saving() { ++saving_depth; }
void end_saving() { --saving_depth; }

fs::path prepare_to_write(const Entry& file, int flags) {
  if ((flags & O_CREAT) && !is_being_saved(file) && finish_move(file))
    return prepare_to_write(entry_at(file.path), flags);
  const bool is_copy = is_copying_to(file);
  if (file.exists() && (flags & O_CREAT) && (flags & O_EXCL)) fail(EEXIST);
  if (!file.exists() && !(flags & O_CREAT)) fail(ENOENT);
  if (file.exists() && !S_ISREG(file.type)) return file.actual;
  // A log that is appended to during a save is still a log.
  const bool is_replaced = flags & (O_TRUNC | O_EXCL);
  if ((is_replaced && (is_copy || is_being_saved(file))) || must_be_stored(file))
    return store_file(file, !(flags & O_TRUNC));
  const bool is_truncated = S_ISREG(file.real_type) && (flags & O_TRUNC) && !(flags & O_EXCL);
  if (is_truncated && could_be_weights(file.path)) {
    back_up(file.path);
    // One that was deleted with its folder is written over as well, so that it can be restored.
    if (file.state == kDeleted) unlink(stored_path(file.path).c_str());
  } else {
    clear_real(file);
  }
  return file.is_direct ? fs::path() : file.path;
}

void note_written(int descriptor, const Entry& file) {
  if (is_stored(path_of(descriptor))) {
    move_earlier_files(file.path);
  } else if (!file.exists()) {
    note_own(descriptor, "");
  }
}

void note_read(int descriptor, const Entry& file) {
  last_read = file.state == kStored && S_ISREG(file.type) ? descriptor : -1;
  if (last_read < 0) return;
  std::array<char, kHeadBytes> bytes{};
  const std::string_view head(bytes.data(),
                              std::max<ssize_t>(pread(descriptor, bytes.data(), kHeadBytes, 0), 0));
  if (may_begin_checkpoint(head)) note_made_up(head);
}

void redirect(int descriptor) {
  const fs::path path = path_of(descriptor);
  const Entry file = entry_at(path);
  if (file.is_exempt || !S_ISREG(file.type) || is_stored(path)) return;
  // Another rank has redirected it since this one opened it.
  if (file.state == kStored) restore(file.path);
  if (file.state != kStored && !file.is_real()) return;
  reopen(file.path, store_file(file, true));
  move_earlier_files(file.path);
}

void make_folder(const Entry& folder, mode_t mode) {
  if (folder.exists()) fail(EEXIST);
  if (is_being_saved(folder) || folder.is_whiteout() || folder.is_covered ||
      is_in_made_up_folder(folder.path))
    return add_stored_folder(folder, mode);
  clear_real(folder);
  check(mkdir(folder.path.c_str(), mode));
  note_own(AT_FDCWD, folder.path.c_str());
}

void make_real_folder(const Entry& folder) {
  if (folder.real_type || folder.is_covered) return;
  make_real_folder(entry_at(folder.path.parent_path()));
  if (!fs::create_directory(folder.path)) return;
  note_own(AT_FDCWD, folder.path.c_str());
  note_folder(folder.path);
}

void remove_folder(const Entry& folder) {
  if (!S_ISDIR(folder.type)) fail(folder.exists() ? ENOTDIR : ENOENT);
  remove_empty_folder(folder, kDeletedLink);
}

void remove_file(const Entry& file, bool with_its_folder) {
  if (!file.exists() || S_ISDIR(file.type)) fail(file.exists() ? EISDIR : ENOENT);
  if (!file.is_real()) return hide(file, kMovedLink);
  const bool must_stay = (is_being_saved(file) && !is_own(file.path)) ||
                         (with_its_folder ? goes_with_checkpoint : is_checkpoint)(file.path);
  must_stay ? hide(file, kDeletedLink) : void(check(unlink(file.path.c_str())));
}

void move(const Entry& from, const Entry& to) {
  if (!from.exists()) fail(ENOENT);
  if (from.path == to.path) return;
  if (to.exists() && S_ISDIR(from.type) != S_ISDIR(to.type)) fail(S_ISDIR(to.type) ? EISDIR : ENOTDIR);
  if (to.path.native().starts_with(from.path.native() + '/')) fail(EINVAL);
  if (S_ISDIR(to.type) && !children(to).empty()) fail(ENOTEMPTY);
  const bool is_folder = S_ISDIR(from.type);
  const bool must_stay = is_folder ? holds_checkpoint(from) : !from.is_real() || is_checkpoint(from.path);
  if (must_stay || !can_really_move(from, to)) return is_folder ? move_folder(from, to) : move_file(from, to);
  const bool replaces_older = S_ISREG(to.real_type) && !is_own(to.path);
  clear_real(to);
  check(rename(from.path.c_str(), to.path.c_str()));
  if (replaces_older) note_rewritten(to.path);
}

void make_symlink(const char* target, const Entry& link) {
  if (link.exists()) fail(EEXIST);
  const Entry file = resolve(AT_FDCWD, (link.path.parent_path() / target).c_str(), true);
  const bool is_to_checkpoint = file.state == kStored || file.state == kRenamed ||
                                (file.state == kMerged && holds_made_up_file(file.path));
  if (is_to_checkpoint || is_being_saved(link) || must_be_stored(link))
    return fs::create_symlink(target, clear_stored(link));
  clear_real(link);
  fs::create_symlink(target, link.path);
  note_own(AT_FDCWD, link.path.c_str());
}

void make_fifo(const Entry& fifo, mode_t mode) {
  if (fifo.exists()) fail(EEXIST);
  if (must_be_stored(fifo)) return void(check(mkfifo(clear_stored(fifo).c_str(), mode)));
  clear_real(fifo);
  check(mkfifo(fifo.path.c_str(), mode));
  note_own(AT_FDCWD, fifo.path.c_str());
}

void make_hard_link(const Entry& file, const Entry& link) {
  if (!file.exists() || link.exists()) fail(link.exists() ? EEXIST : ENOENT);
  if (S_ISDIR(file.type)) fail(EPERM);
  if (file.state == kStored) return fs::create_hard_link(file.actual, clear_stored(link));
  if (!file.is_real() || must_be_stored(link)) return refer_to(file, clear_stored(link));
  clear_real(link);
  fs::create_hard_link(file.path, link.path);
}

}  // namespace simulator::checkpoints
