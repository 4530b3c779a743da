// Lists a folder as the job sees it: the real names that the store does not hide, and then the store's.
#include <dirent.h>
#include <pthread.h>

#include <mutex>

#include "simulator/checkpoints/hook.h"
#include "simulator/common/immortal.h"

namespace simulator::checkpoints {
namespace {

struct Listing {
  std::map<std::string, unsigned char> stored;
  std::string last_given{};
  dirent entry{};
};

class Listings {
 public:
  Listings() {
    const auto unlock = [] { immortal<Listings>().mutex_.unlock(); };
    pthread_atfork([] { immortal<Listings>().mutex_.lock(); }, unlock, unlock);
  }

  // It stays valid, since no two threads may use one stream at once.
  Listing* find(DIR* stream) {
    const std::lock_guard lock(mutex_);
    const auto found = open_.find(stream);
    return found == open_.end() ? nullptr : &found->second;
  }

  void add(DIR* stream, Listing listing) {
    const std::lock_guard lock(mutex_);
    open_[stream] = std::move(listing);
  }

  void remove(DIR* stream) {
    const std::lock_guard lock(mutex_);
    open_.erase(stream);
  }

 private:
  std::mutex mutex_;
  std::map<DIR*, Listing> open_;
};

std::atomic<bool> has_listings;

DIR* start_listing(DIR* stream) {
  if (!stream || !is_hooked() || !has_redirected_anything()) return stream;
  attempt([&] {
    const Entry folder = resolve(dirfd(stream), ".", true);
    if (folder.is_exempt || folder.is_real()) return;
    immortal<Listings>().add(stream, {stored_children(folder)});
    has_listings = true;
  });
  return stream;
}

}  // namespace

HOOK(DIR*, opendir, const char* name) {
  return start_listing(on_file(AT_FDCWD, name, true, [](int, const char* path, const Entry&) {
    return NEXT(opendir, "2.2.5")(path);
  }));
}

HOOK(DIR*, fdopendir, int descriptor) { return start_listing(NEXT(fdopendir, "2.4")(descriptor)); }

HOOK(void, rewinddir, DIR* stream) {
  NEXT(rewinddir, "2.2.5")(stream);
  start_listing(stream);
}

HOOK(int, closedir, DIR* stream) {
  if (has_listings) immortal<Listings>().remove(stream);
  return NEXT(closedir, "2.2.5")(stream);
}

HOOK(dirent*, readdir, DIR* stream) {
  Listing* listing = has_listings ? immortal<Listings>().find(stream) : nullptr;
  while (!listing || listing->last_given.empty()) {
    dirent* real = NEXT(readdir, "2.2.5")(stream);
    if (!listing || (real && !listing->stored.contains(real->d_name))) return real;
    if (!real) break;
  }
  auto next = listing->stored.upper_bound(listing->last_given);
  while (next != listing->stored.end() && next->second == DT_WHT) ++next;
  if (next == listing->stored.end()) return nullptr;
  listing->last_given = next->first;
  // Inode 0 would mean a deleted file.
  listing->entry = {.d_ino = 1, .d_reclen = sizeof(dirent), .d_type = next->second};
  next->first.copy(listing->entry.d_name, NAME_MAX);
  return &listing->entry;
}
ALIAS(readdir64, readdir);

}  // namespace simulator::checkpoints
