#include "base/uninherited_fd.hpp"

#include <pthread.h>
#include <sys/stat.h>

#include <mutex>
#include <new>
#include <set>

namespace forebay {
namespace {

struct FdRegistry {
  std::mutex mutex;
  std::set<UninheritedFd::Entry*> entries;
};

void close_in_child();

// Never destroyed, since descriptors may be closed while the process exits.
FdRegistry& fd_registry() {
  static FdRegistry* const registry = [] {
    if (::pthread_atfork(nullptr, nullptr, close_in_child) != 0) throw std::bad_alloc();
    return new FdRegistry;
  }();
  return *registry;
}

// No lock is taken before the fork, where it could deadlock with other handlers. If another thread
// held it just then, this child keeps its descriptors.
void close_in_child() {
  FdRegistry& registry = fd_registry();
  const std::unique_lock lock(registry.mutex, std::try_to_lock);
  if (!lock) {
    std::construct_at(&registry);
    return;
  }
  for (UninheritedFd::Entry* const entry : registry.entries) {
    // Under the shim, the number is of another thread's table.
    struct stat status {};
    if (::fstat(entry->fd.get(), &status) == 0 && status.st_dev == entry->device &&
        status.st_ino == entry->inode)
      entry->fd = UniqueFd();
  }
}

}  // namespace

UninheritedFd::UninheritedFd(UniqueFd fd) {
  struct stat status {};
  if (!fd || ::fstat(fd.get(), &status) != 0) return;
  entry_.reset(new Entry{std::move(fd), status.st_dev, status.st_ino});
  const std::lock_guard lock(fd_registry().mutex);
  fd_registry().entries.insert(entry_.get());
}

// NOLINTNEXTLINE(bugprone-exception-escape): the registry exists, since it has the entry.
void UninheritedFd::Forget::operator()(Entry* entry) const noexcept {
  const std::unique_ptr<Entry> closed_last(entry);
  const std::lock_guard lock(fd_registry().mutex);
  fd_registry().entries.erase(entry);
}

}  // namespace forebay
