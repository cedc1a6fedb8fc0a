#include "io/local_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <system_error>

#include "base/memory.hpp"
#include "forebay/error.hpp"
#include "io/file_reader.hpp"

namespace forebay {

IoSetup choose_io(Io io, Notes& notes) {
  if (io != Io::pread) {
    try {
      make_uring_queue();
      return {"io_uring", [] { return bounce_paged_files(make_uring_queue()); }};
    } catch (const std::system_error& error) {
      const std::string cause = error.code().message();
      if (io == Io::uring) {
        throw Error(fmt::format(
            "io: io_uring is not available ({}); containers often block it: set `io` to auto",
            cause));
      }
      notes.note(fmt::format("no io_uring ({}): reading with a pool of pread threads", cause));
    }
  }
  return {"pread pool", [] { return bounce_paged_files(make_pread_queue()); }};
}

LocalFile::LocalFile(const std::filesystem::path& path, IoSetup setup, Notes& notes,
                     std::string group)
    : name_(path.string()),
      group_(group.empty() ? name_ : std::move(group)),
      setup_(std::move(setup)),
      notes_(notes) {
  // O_NONBLOCK, or opening a named pipe would hang.
  buffered_ = UniqueFd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!buffered_ || ::fstat(buffered_.get(), &opened_) != 0) {
    throw DataError(fmt::format("{}: cannot open it: {}; check the path and its permissions", name_,
                                errno_text()));
  }
  if (!S_ISREG(opened_.st_mode)) {
    throw DataError(fmt::format("{}: not a regular file; save the dataset to a file", name_));
  }
  ::fcntl(buffered_.get(), F_SETFL, 0);
  // The kernel's own read-ahead would leave pages behind that no read of ours drops.
  ::posix_fadvise(buffered_.get(), 0, 0, POSIX_FADV_RANDOM);

  direct_ = UniqueFd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECT));
  struct stat reopened {};
  if (!direct_ || ::fstat(direct_.get(), &reopened) != 0 || reopened.st_ino != opened_.st_ino) {
    give_up_direct_reads();
  }

  // To anyone who neither owns a file nor may write it, mincore says that all of it is cached.
  setup_.use_page_cache &= ::geteuid() == 0 || ::geteuid() == opened_.st_uid ||
                           ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
}

std::uint64_t LocalFile::size() const { return static_cast<std::uint64_t>(opened_.st_size); }

Source::Identity LocalFile::identity() const {
  std::error_code failed;  // Then the name will do.
  const std::string canonical = std::filesystem::canonical(name_, failed).string();
  return {failed ? name_ : canonical,
          fmt::format("{} {}.{} {}.{}", size(), opened_.st_mtim.tv_sec, opened_.st_mtim.tv_nsec,
                      opened_.st_ctim.tv_sec, opened_.st_ctim.tv_nsec)};
}

bool LocalFile::is_on_device(std::uint64_t device) const { return opened_.st_dev == device; }

bool LocalFile::is_in_memory(Extent pages) const {
  // A few pages that the kernel has evicted cost less to read than all of them.
  return setup_.use_page_cache ? uncached_bytes(pages) <= pages.size / 32
                               : samples_are_cached(pages);
}

std::string LocalFile::method() const {
  return setup_.queue_name + (direct_works_ ? ", O_DIRECT" : ", buffered") +
         (used_page_cache_ ? "; some from the page cache, which had it" : "");
}

std::unique_ptr<Reader> LocalFile::open_reader() const {
  const std::shared_ptr<const LocalFile> unowned(std::shared_ptr<void>(), this);
  return std::make_unique<FileReader>(
      [unowned](std::uint64_t offset) {
        return FileReader::Place{unowned, offset};
      },
      setup_.make_queue());
}

LocalFile::Route LocalFile::route_for(Extent extent) const {
  if (setup_.use_page_cache && uncached_bytes(extent) == 0) {
    used_page_cache_ = true;
    return Route::page_cache;
  }
  return direct_works_ ? Route::direct : Route::buffered;
}

int LocalFile::descriptor(Route route) const {
  return route == Route::direct ? direct_.get() : buffered_.get();
}

void LocalFile::give_up_direct_reads() const {
  direct_works_ = false;
  notes_.note(
      fmt::format("no O_DIRECT for {}: using buffered reads that drop their pages", group_));
}

void LocalFile::drop_pages(Extent extent) const {
  ::posix_fadvise(buffered_.get(), static_cast<off_t>(extent.offset),
                  static_cast<off_t>(extent.size), POSIX_FADV_DONTNEED);
}

void LocalFile::require_unchanged() const {
  // Not ctime: a chmod or a new hard link is no reason to stop a run.
  struct stat now {};
  if (setup_.watches_for_writes && ::fstat(buffered_.get(), &now) == 0 &&
      (now.st_size != opened_.st_size || now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
       now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec)) {
    throw DataError(fmt::format(
        "{}: the file changed while it was being read; let its writer finish, then start again",
        name_));
  }
}

std::uint64_t LocalFile::uncached_bytes(Extent extent) const {
  const auto page_bytes = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  const std::uint64_t start = round_down(extent.offset, page_bytes);
  const std::uint64_t length = std::min(extent.end(), size()) - start;
  // Never touched, so it reads nothing and cannot fault.
  void* const view =
      ::mmap(nullptr, length, PROT_READ, MAP_SHARED, buffered_.get(), static_cast<off_t>(start));
  if (view == MAP_FAILED) return length;
  const std::uint64_t absent = absent_bytes({static_cast<std::byte*>(view), length});
  ::munmap(view, length);
  return absent;
}

bool LocalFile::samples_are_cached(Extent extent) const {
  // At random, because a miss brings its page in.
  std::minstd_rand random(static_cast<unsigned>(Clock::now().time_since_epoch().count()));
  std::uniform_int_distribution<std::uint64_t> offset(extent.offset,
                                                      std::min(extent.end(), size()) - 1);
  char byte = 0;
  const iovec into{&byte, 1};
  for (int sample = 0; sample < 8; ++sample) {
    if (::preadv2(buffered_.get(), &into, 1, static_cast<off_t>(offset(random)), RWF_NOWAIT) != 1)
      return false;
  }
  return true;
}

}  // namespace forebay
