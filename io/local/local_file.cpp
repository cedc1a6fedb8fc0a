#include "io/local/local_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <random>
#include <system_error>
#include <thread>

#include "base/memory.hpp"
#include "forebay/error.hpp"
#include "io/local/file_reader.hpp"

namespace forebay {
namespace {

constexpr unsigned kRetries = 7;

// Errors from a dropped link, a failover, or a temporary shortage in the kernel.
bool is_transient(int code) {
  constexpr std::array kTransient{
      EIO,        ETIMEDOUT,    ENOMEM,   ENOBUFS, EBUSY,       ESTALE,    ENOTCONN,
      ECONNRESET, ECONNABORTED, ENETDOWN, ENOLINK, ENETUNREACH, EHOSTDOWN, EHOSTUNREACH,
      EREMOTEIO,  ENODATA,      EBADMSG,  EILSEQ,  EMFILE,      ENFILE,    EINTR};
  return std::ranges::count(kTransient, code) > 0;
}

[[noreturn]] void throw_unopenable(const std::string& name, int code = errno) {
  throw DataError(fmt::format("{}: cannot open it: {}; {}", name, errno_text(code),
                              code == EMFILE       ? "raise `ulimit -n`"
                              : is_transient(code) ? "check the storage"
                                                   : "check the path and its permissions"));
}

}  // namespace

LocalFile::LocalFile(const std::filesystem::path& path, IoSetup setup, Notes& notes,
                     std::string group)
    : name_(path.string()),
      member_{group.empty() ? name_ : std::move(group), std::make_shared<ChangeCheck>(1), {}},
      setup_(std::move(setup)),
      notes_(notes) {
  open_buffered();
  member_.listed.stamp = stamp();
  open_direct();
}

LocalFile::LocalFile(std::string path, IoSetup setup, Notes& notes, Member member)
    : name_(std::move(path)), member_(std::move(member)), setup_(std::move(setup)), notes_(notes) {
  open_buffered();
  require_as_listed(opened_);
  if (size() > FileReader::kPieceBytes) {
    open_direct();
    return;
  }
  only_route_ = route_for({0, size()});
  if (only_route_ == Route::direct && ::fcntl(buffered_.get(), F_SETFL, O_DIRECT) != 0)
    give_up_direct_reads();
}

void LocalFile::open_buffered() {
  // O_NONBLOCK, or opening a named pipe would hang.
  buffered_ = open(O_NONBLOCK, opened_);
  if (!buffered_) throw_unopenable(name_);
  if (!S_ISREG(opened_.st_mode)) {
    throw DataError(fmt::format("{}: not a regular file; save the dataset to a file", name_));
  }
  // The kernel's own read-ahead would leave pages behind that no read of ours drops.
  ::posix_fadvise(buffered_.get(), 0, 0, POSIX_FADV_RANDOM);

  // To anyone who neither owns a file nor may write it, mincore says that all of it is cached. The
  // kernel tests ownership in the same way for O_NOATIME; user ids do not tell, in a container.
  if (::fcntl(buffered_.get(), F_SETFL, O_NOATIME) == 0) return;
  ::fcntl(buffered_.get(), F_SETFL, 0);
  setup_.use_page_cache =
      setup_.use_page_cache && ::faccessat(AT_FDCWD, name_.c_str(), W_OK, AT_EACCESS) == 0;
}

void LocalFile::open_direct() {
  struct stat reopened {};
  direct_ = open(O_DIRECT, reopened);
  if (!direct_ && is_transient(errno)) throw_unopenable(name_);
  if (!direct_ || reopened.st_ino != opened_.st_ino) give_up_direct_reads();
}

UniqueFd LocalFile::open(int flags, struct stat& status) const {
  for (unsigned failures = 1;; ++failures) {
    const StallWatch::Wait wait = waiting();
    UniqueFd fd(::open(name_.c_str(), O_RDONLY | O_CLOEXEC | flags));
    if (fd && ::fstat(fd.get(), &status) == 0) return fd;
    const int code = errno;
    const std::optional<Clock::duration> pause = retry_delay(code, failures);
    errno = code;
    if (!pause) return UniqueFd();
    std::this_thread::sleep_for(*pause);
  }
}

std::optional<Clock::duration> LocalFile::retry_delay(int code, unsigned failures) const {
  if (!is_transient(code) || failures > kRetries) return std::nullopt;
  notes_.warn(fmt::format("{}: trying again after an error ({}); check the storage", member_.group,
                          errno_text(code)));
  return setup_.first_retry_delay * (1U << (failures - 1));
}

std::uint64_t LocalFile::size() const { return static_cast<std::uint64_t>(opened_.st_size); }

Source::Identity LocalFile::identity() const {
  std::error_code failed;  // On failure, the name is used as it is.
  const std::string canonical = std::filesystem::canonical(name_, failed).string();
  return {failed ? name_ : canonical,
          fmt::format("{} {}.{} {}.{}", size(), opened_.st_mtim.tv_sec, opened_.st_mtim.tv_nsec,
                      opened_.st_ctim.tv_sec, opened_.st_ctim.tv_nsec)};
}

bool LocalFile::is_on_device(std::uint64_t device) const { return opened_.st_dev == device; }

bool LocalFile::is_in_memory(Extent pages) const {
  if (only_route_ && setup_.use_page_cache) return only_route_ == Route::page_cache;
  if (only_route_) ::fcntl(buffered_.get(), F_SETFL, 0);
  // A few pages that the kernel has evicted cost less to read than all of them.
  return setup_.use_page_cache ? uncached_bytes(pages) <= pages.size / 32
                               : samples_are_cached(pages);
}

std::string LocalFile::method() const {
  return setup_.queue_name + (direct_works_ ? ", O_DIRECT" : ", buffered") +
         (used_page_cache_ ? "; some from the page cache, which had it" : "");
}

std::unique_ptr<Reader> LocalFile::open_reader() const {
  return std::make_unique<FileReader>(FileReader::Files{[this](std::uint64_t /*offset*/) {
                                                          return Extent{0, size()};
                                                        },
                                                        [this](std::uint64_t /*offset*/) {
                                                          return std::shared_ptr<const LocalFile>(
                                                              std::shared_ptr<void>(), this);
                                                        }},
                                      setup_.make_queue());
}

LocalFile::Route LocalFile::route_for(Extent extent) const {
  if (only_route_ ? only_route_ == Route::page_cache
                  : setup_.use_page_cache && uncached_bytes(extent) == 0) {
    used_page_cache_ = true;
    return Route::page_cache;
  }
  return direct_works_ ? Route::direct : Route::buffered;
}

int LocalFile::descriptor(Route route) const {
  if (only_route_ && route == Route::buffered) {
    direct_works_ = false;
    ::fcntl(buffered_.get(), F_SETFL, 0);
  }
  return route == Route::direct && !only_route_ ? direct_.get() : buffered_.get();
}

void LocalFile::give_up_direct_reads() const {
  direct_works_ = false;
  notes_.note(
      fmt::format("no O_DIRECT for {}: using buffered reads that drop their pages", member_.group));
}

void LocalFile::drop_pages(Extent extent) const {
  ::posix_fadvise(buffered_.get(), static_cast<off_t>(extent.offset),
                  static_cast<off_t>(extent.size), POSIX_FADV_DONTNEED);
}

void LocalFile::check_read(std::uint64_t offset, Bytes bytes) const {
  require_unchanged();
  member_.changes->remember(member_.listed, offset, bytes);
}

void LocalFile::require_unchanged() const {
  if (!setup_.watches_for_writes) return;
  const StallWatch::Wait wait = waiting();
  struct stat status {};
  if (::fstat(buffered_.get(), &status) == 0) require_as_listed(status);
}

void LocalFile::require_as_listed(const struct stat& status) const {
  const ChangeCheck::Verdict verdict = member_.changes->check(
      member_.listed, FileStamp::of(status), std::bind_front(&LocalFile::read_page, this));
  if (verdict == ChangeCheck::Verdict::same) return;
  if (verdict == ChangeCheck::Verdict::rewritten) throw_rewritten(name_);
  if (status.st_nlink == 0)
    return notes_.warn(name_ +
                       ": it has been replaced or removed; this run goes on with the old file");
  notes_.note(
      fmt::format("{} got a new ctime during the run, as from chmod or a link; the run goes on, "
                  "since its size, "
                  "its mtime and some pages that were read again are as before",
                  member_.group));
}

void LocalFile::throw_unreadable(std::uint64_t offset, std::string_view cause) const {
  throw DataError(
      fmt::format("{}: cannot read at offset {}: {}; check the storage, or restore the file", name_,
                  offset, cause));
}

std::string LocalFile::read_page(std::uint64_t offset) const {
  alignas(kPageBytes) std::array<char, kPageBytes> page{};
  for (unsigned failures = 1;; ++failures) {
    const ssize_t count =
        ::pread(buffered_.get(), page.data(), page.size(), static_cast<off_t>(offset));
    if (count >= 0) return {page.data(), static_cast<std::size_t>(count)};
    const int code = errno;
    const std::optional<Clock::duration> pause = retry_delay(code, failures);
    if (!pause) throw_unreadable(offset, errno_text(code));
    std::this_thread::sleep_for(*pause);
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
