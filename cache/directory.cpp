#include "cache/directory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <random>
#include <thread>

#include "base/units.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

[[noreturn]] void fail(const std::filesystem::path& path, std::string_view action,
                       int code = errno) {
  throw Error(fmt::format("cannot {} {}: {}", action, path.string(), errno_text(code)));
}

// On NFS, an exclusive lock on a file needs a descriptor that is open for writing.
bool try_lock(const UninheritedFd& fd, int mode) { return ::flock(fd.get(), mode | LOCK_NB) == 0; }

std::uint64_t size_of(const UninheritedFd& fd) {
  struct stat status {};
  return ::fstat(fd.get(), &status) == 0 ? static_cast<std::uint64_t>(status.st_size) : 0;
}

std::filesystem::path own_folder_under(const std::filesystem::path& root) {
  return std::filesystem::absolute(root) / fmt::format("forebay-{}", ::geteuid());
}

bool is_own_name(std::string_view name) {
  constexpr std::array<std::string_view, 6> kSuffixes{
      kBlocksSuffix, kClassesSuffix, kCopySuffix, kIndexSuffix, kListingSuffix, kTemporarySuffix};
  return name.find_first_not_of("0123456789abcdef") == 16 &&
         std::ranges::any_of(kSuffixes, [&](std::string_view end) { return name.ends_with(end); });
}

std::string temporary_name() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{}", random(), random(), kTemporarySuffix);
}

}  // namespace

void CacheFile::allocate(std::uint64_t offset, std::uint64_t length) const {
  if (const int code = preallocate(fd.get(), offset, length); code != 0)
    fail(path, "allocate", code);
}

CacheLease::~CacheLease() {
  if (marker_.fd) ::unlink(marker_.path.c_str());
}

bool CacheDirectory::exists_under(const std::filesystem::path& root) {
  std::error_code unknown;
  return std::filesystem::symlink_status(own_folder_under(root), unknown).type() !=
         std::filesystem::file_type::not_found;
}

CacheDirectory::CacheDirectory(const std::filesystem::path& root, std::uint64_t limit_bytes,
                               Eviction eviction, Notes& notes, FreeBytes free_bytes)
    : path_(own_folder_under(root)),
      limit_bytes_(limit_bytes),
      eviction_(eviction),
      notes_(&notes),
      free_bytes_(std::move(free_bytes)) {
  std::error_code error;
  std::filesystem::create_directories(root, error);
  if (error) fail(root, "create", error.value());
  if (::mkdir(path_.c_str(), 0700) != 0 && errno != EEXIST) fail(path_, "create");
  folder_ = UniqueFd(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!folder_ || ::fstat(folder_.get(), &status) != 0) fail(path_, "open");
  if (status.st_uid != ::geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw Error(fmt::format("{} can be written by another user", path_.string()));
  }
  if (::faccessat(folder_.get(), ".", W_OK, AT_EACCESS) != 0) fail(path_, "write to");
  device_ = status.st_dev;
}

UninheritedFd CacheDirectory::open(const std::string& name, int flags) const {
  return UniqueFd(
      ::openat(folder_.get(), name.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
}

// A child that was forked just then may share the descriptor, so closing it is not enough.
CacheDirectory::Lock::~Lock() { ::flock(folder.get(), LOCK_UN); }

CacheDirectory::Lock CacheDirectory::lock() const {
  UninheritedFd folder = open(".", O_RDONLY);
  for (const auto start = Clock::now(); !try_lock(folder, LOCK_EX);) {
    if (errno != EWOULDBLOCK || seconds_since(start) > kPatienceSeconds) fail(path_, "lock");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return {std::move(folder)};
}

std::vector<CacheDirectory::Listed> CacheDirectory::list() const {
  const auto is_index = [](const Listed& file) { return file.name.ends_with(kIndexSuffix); };
  std::vector<Listed> files;
  std::error_code gone;  // Then it holds nothing.
  for (const auto& entry : std::filesystem::directory_iterator(path_, gone)) {
    const std::string name = entry.path().filename().string();
    if (!is_own_name(name)) continue;
    const UninheritedFd fd = open(name, O_RDWR);
    struct stat status {};
    if (!fd || ::fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    files.push_back({name,
                     static_cast<std::uint64_t>(status.st_size),
                     static_cast<std::uint64_t>(status.st_blocks) * 512,
                     {status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                     !try_lock(fd, LOCK_EX)});
  }
  // An index is evicted after its dataset's other files, since only the index names the dataset.
  for (Listed& index : files) {
    if (!is_index(index)) continue;
    const std::string stem = index.name.substr(0, index.name.rfind('.'));
    for (const Listed& file : files) {
      if (file.name.starts_with(stem)) index.last_used = std::max(index.last_used, file.last_used);
    }
  }
  std::ranges::sort(files, {},
                    [&](const Listed& file) { return std::pair(file.last_used, is_index(file)); });
  return files;
}

std::uint64_t CacheDirectory::capacity(const std::vector<Listed>& files) const {
  struct statvfs space {};
  if (::fstatvfs(folder_.get(), &space) != 0) fail(path_, "measure");
  std::uint64_t available = space.f_bavail * space.f_frsize;
  if (free_bytes_) available = std::min(available, free_bytes_());
  available += soon_free_bytes_;
  // A file in use has its space, even if it is a lease's marker.
  for (const Listed& file : files)
    available += file.in_use ? file.size_bytes : file.allocated_bytes;
  // A cache that fills its file system to the brim breaks its neighbours.
  return std::min(limit_bytes_, available - available / 20);
}

CacheRoom CacheDirectory::room_for(std::string_view name) const {
  const Lock locked = lock();
  const std::vector<Listed> files = list();
  CacheRoom room{round_down(capacity(files))};
  for (const Listed& file : files) {
    if (file.in_use && file.name == name) room.held_bytes = round_up(file.size_bytes);
    if (file.in_use && file.name != name)
      room.bytes = left_after(room.bytes, round_up(file.size_bytes));
  }
  return room;
}

bool CacheDirectory::evict_for(std::string_view name, std::uint64_t size_bytes) const {
  const std::vector<Listed> files = list();
  const std::uint64_t allowed = capacity(files);
  std::uint64_t needed = round_up(size_bytes);
  std::uint64_t evictable = 0;
  for (const Listed& file : files) {
    if (file.name != name) (file.in_use ? needed : evictable) += round_up(file.size_bytes);
  }
  if (needed + (eviction_ == Eviction::forbidden ? evictable : 0) > allowed) return false;
  for (const Listed& file : files) {
    if (needed + evictable <= allowed) break;
    if (file.in_use || file.name == name) continue;
    const std::uint64_t excess = round_up(needed + evictable - allowed);
    if (file.name.ends_with(kBlocksSuffix) && trim(file, excess)) {
      evictable -= excess;
    } else {
      remove(file.name);
      evictable -= round_up(file.size_bytes);
    }
    notes_->note(
        "data that no job was using was evicted from the cache, to keep it within `cache-size`");
  }
  return true;
}

bool CacheDirectory::trim(const Listed& file, std::uint64_t bytes) const {
  const UninheritedFd fd = open(file.name, O_RDWR);
  // A single page would be only the head of a table.
  if (!fd || file.size_bytes <= bytes + kPageBytes ||
      resize(fd.get(), file.size_bytes - bytes) != 0)
    return false;
  const std::array<timespec, 2> times{
      {{0, UTIME_OMIT}, {file.last_used.first, file.last_used.second}}};
  ::futimens(fd.get(), times.data());
  return true;
}

std::vector<CacheDirectory::Listed> CacheDirectory::files() const {
  const Lock locked = lock();
  return list();
}

bool CacheDirectory::remove_unless_used(const std::string& name) const {
  return withdraw(name).has_value();
}

std::optional<CacheFile> CacheDirectory::withdraw(const std::string& name) const {
  const Lock locked = lock();
  UninheritedFd fd = open(name, O_RDWR);
  if (fd && !try_lock(fd, LOCK_EX)) return std::nullopt;
  if (::unlinkat(folder_.get(), name.c_str(), 0) != 0 && errno != ENOENT)
    fail(path_ / name, "remove");
  const std::uint64_t size_bytes = size_of(fd);
  return CacheFile{path_ / name, std::move(fd), size_bytes};
}

std::optional<CacheFile> CacheDirectory::find(const std::string& name, Purpose purpose) const {
  const Lock locked = lock();
  UninheritedFd fd = open(name, O_RDWR);
  if (!fd || !try_lock(fd, LOCK_SH)) return std::nullopt;
  if (purpose == Purpose::use) ::futimens(fd.get(), nullptr);
  const std::uint64_t size_bytes = size_of(fd);
  return CacheFile{path_ / name, std::move(fd), size_bytes};
}

Mapping CacheDirectory::map(const CacheFile& file) const {
  const UninheritedFd again = open(file.path.filename(), O_RDWR);
  struct stat ours {};
  struct stat named {};
  if (!again || ::fstat(again.get(), &named) != 0 || ::fstat(file.fd.get(), &ours) != 0)
    fail(file.path, "open");
  if (named.st_ino != ours.st_ino) fail(file.path, "open", ESTALE);
  return Mapping::of_file(again.get(), file.size_bytes);
}

CacheFile CacheDirectory::reserve(
    const std::string& name, std::uint64_t size_bytes,
    const std::function<void(const CacheFile&)>& before_growth) const {
  const Lock locked = lock();
  if (!evict_for(name, size_bytes)) {
    throw Error(fmt::format("{} has no room for {} more within `cache-size`", path_.string(),
                            format_size(size_bytes)));
  }
  CacheFile file{path_ / name, open(name, O_RDWR | O_CREAT), size_bytes};
  if (!file.fd) fail(file.path, "create");
  file.found_bytes = size_of(file.fd);
  // Shrinking a file under another process's mapping would crash that process.
  const bool may_resize = file.found_bytes < size_bytes || try_lock(file.fd, LOCK_EX);
  if (file.found_bytes < size_bytes && before_growth) before_growth(file);
  if (const int code = may_resize ? resize(file.fd.get(), size_bytes) : 0; code != 0) {
    cancel(file);
    fail(file.path, "resize", code);
  }
  if (!try_lock(file.fd, LOCK_SH)) fail(file.path, "lock");
  ::futimens(file.fd.get(), nullptr);
  return file;
}

void CacheDirectory::cancel(const CacheFile& file) {
  if (file.found_bytes >= file.size_bytes || !try_lock(file.fd, LOCK_EX)) return;
  if (file.found_bytes == 0 || resize(file.fd.get(), file.found_bytes) != 0)
    ::unlink(file.path.c_str());
}

CacheFile CacheDirectory::reserve_temporary(std::uint64_t size_bytes) const {
  return reserve(temporary_name(), size_bytes);
}

CacheLease CacheDirectory::lease(std::uint64_t size_bytes) const {
  return {reserve_temporary(size_bytes), unnamed_file(size_bytes)};
}

CacheFile CacheDirectory::try_to_own(const std::string& name) const {
  const std::string temporary = name + kTemporarySuffix;
  const Lock locked = lock();
  UninheritedFd fd = open(temporary, O_RDWR | O_CREAT);
  if (!fd) fail(path_ / temporary, "create");
  return {path_ / temporary, try_lock(fd, LOCK_EX) ? std::move(fd) : UninheritedFd()};
}

CacheFile CacheDirectory::unnamed_file(std::uint64_t size_bytes) const {
  const std::string name = temporary_name();
  CacheFile file{path_ / name, open(name, O_RDWR | O_CREAT | O_EXCL), size_bytes};
  if (!file.fd) fail(file.path, "create");
  remove(name);
  if (const int code = resize(file.fd.get(), size_bytes); code != 0)
    fail(file.path, "resize", code);
  return file;
}

void CacheDirectory::publish(CacheFile& file, const std::string& name) const {
  if (::renameat(folder_.get(), file.path.filename().c_str(), folder_.get(), name.c_str()) != 0) {
    fail(file.path, "rename");
  }
  file.path = path_ / name;
}

void CacheDirectory::remove(const std::string& name) const {
  ::unlinkat(folder_.get(), name.c_str(), 0);
}

void CacheDirectory::tidy(std::string_view family, std::string_view current) const {
  const Lock locked = lock();
  for (const Listed& file : list()) {
    const bool outdated = file.name.starts_with(family) && !file.name.starts_with(current);
    if (!file.in_use && (outdated || file.name.ends_with(kTemporarySuffix))) remove(file.name);
  }
}

}  // namespace forebay
