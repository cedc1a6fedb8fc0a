#include "base/posix.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <glob.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "base/units.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

bool is_past_file_limit(std::uint64_t end) {
  rlimit limit{};
  return ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && end > limit.rlim_cur;
}

}  // namespace

std::string errno_text(int code) { return std::generic_category().message(code); }

UniqueFd::~UniqueFd() {
  if (fd_ >= 0) ::close(fd_);
}

UniqueFd memory_file(const std::string& label, std::uint64_t size_bytes) {
  UniqueFd fd(::memfd_create(label.c_str(), MFD_CLOEXEC));
  const int code = fd ? resize(fd.get(), size_bytes) : errno;
  if (code == 0) return fd;
  throw Error(fmt::format("cannot make {} of shared memory: {}; check the limits of `ulimit -a`",
                          format_size(size_bytes), errno_text(code)));
}

UniqueFd unnamed_file_in(const std::string& directory) {
  std::string path = directory + "/.forebay-XXXXXX";
  UniqueFd file(::mkostemp(path.data(), O_CLOEXEC));
  if (file) ::unlink(path.c_str());
  return file;
}

int resize(int fd, std::uint64_t size_bytes) {
  if (is_past_file_limit(size_bytes)) return EFBIG;
  return ::ftruncate(fd, static_cast<off_t>(size_bytes)) == 0 ? 0 : errno;
}

int write_at(int fd, std::uint64_t offset, std::span<const std::byte> bytes) {
  if (is_past_file_limit(offset + bytes.size())) return EFBIG;
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(fd, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return count < 0 ? errno : ENOSPC;
    offset += count;
    bytes = bytes.subspan(count);
  }
  return 0;
}

int preallocate(int fd, std::uint64_t offset, std::uint64_t size_bytes) {
  if (is_past_file_limit(offset + size_bytes)) return EFBIG;
  // In steps, because tmpfs undoes the whole of an interrupted call.
  constexpr std::uint64_t kStepBytes = 16 * kMiB;
  for (std::uint64_t done = 0; done < size_bytes;) {
    const std::uint64_t step = std::min(kStepBytes, size_bytes - done);
    const int code =
        ::posix_fallocate(fd, static_cast<off_t>(offset + done), static_cast<off_t>(step));
    if (code == EINTR) continue;
    if (code != 0) return code;
    done += step;
  }
  return 0;
}

std::string with_home(std::string_view path) {
  const std::string first(path.substr(0, path.find('/')));
  glob_t found{};
  // Any other special character would be matched against the working directory.
  const bool is_expanded = first.starts_with('~') &&
                           first.find_first_of("*?[\\") == std::string::npos &&
                           ::glob(first.c_str(), GLOB_TILDE | GLOB_NOCHECK, nullptr, &found) == 0;
  const std::string home = is_expanded ? found.gl_pathv[0] : first;
  ::globfree(&found);
  return home + std::string(path.substr(first.size()));
}

bool is_on_tmpfs(int fd) {
  struct statfs status {};
  return ::fstatfs(fd, &status) == 0 && status.f_type == TMPFS_MAGIC;
}

std::string read_start(const std::string& file) {
  std::string text(kPageBytes, '\0');
  const UniqueFd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  text.resize(std::max<ssize_t>(0, ::read(fd.get(), text.data(), text.size())));
  return text;
}

void Mapping::Unmap::operator()(std::byte* base) const noexcept { ::munmap(base, size_bytes); }

Mapping::Mapping(int fd, std::size_t size_bytes, int protection, int flags, void* place) {
  if (size_bytes == 0) return;
  void* const base = ::mmap(place, size_bytes, protection, flags, fd, 0);
  if (base == MAP_FAILED) {
    throw Error(fmt::format("cannot map {} of memory: {}; lower `dram`, or raise the memory limit",
                            format_size(size_bytes), errno_text()));
  }
  base_ = {static_cast<std::byte*>(base), Unmap{size_bytes, fd >= 0}};
}

void Mapping::drop_pages() const {
  if (base_ && base_.get_deleter().is_of_file) ::madvise(data(), size(), MADV_DONTNEED);
}

Mapping Mapping::anonymous(std::size_t size_bytes) {
  Mapping mapping(-1, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
  // Only a hint. Gathering jumps about, so it gains much from fewer TLB misses.
  if (size_bytes > 0) ::madvise(mapping.data(), size_bytes, MADV_HUGEPAGE);
  return mapping;
}

Mapping Mapping::for_reads(std::size_t size_bytes) {
  Mapping mapping = anonymous(size_bytes);
  if (size_bytes > 0) ::madvise(mapping.data(), size_bytes, MADV_WIPEONFORK);
  return mapping;
}

Mapping Mapping::of_file(int fd, std::size_t size_bytes) {
  // The kernel aligns few mappings itself. If another thread takes this range first, the kernel
  // picks another address.
  std::byte* const room =
      Mapping(-1, size_bytes + kHugePageBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS).data();
  return {fd, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
          room + -reinterpret_cast<std::uintptr_t>(room) % kHugePageBytes};
}

Mapping Mapping::read_only(int fd, std::size_t size_bytes) {
  const std::string path = fmt::format("/proc/thread-self/fd/{}", fd);
  const UniqueFd again(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!again || ::flock(again.get(), LOCK_SH | LOCK_NB) != 0) {
    throw Error(fmt::format("cannot open {}: {}; mount /proc", path, errno_text()));
  }
  return {again.get(), size_bytes, PROT_READ, MAP_SHARED};
}

}  // namespace forebay
