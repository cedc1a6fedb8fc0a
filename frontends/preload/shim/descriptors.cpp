#include "frontends/preload/shim/descriptors.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "frontends/preload/shim/names.hpp"

namespace forebay::preload {
namespace {

// Higher descriptors pass through. Only the pages in use take memory.
constexpr int kMostDescriptors = 1 << 16;
std::array<std::atomic<Token>, kMostDescriptors> tokens;

// By descriptor: how many more bytes it may read from the source before the host is asked again.
std::array<std::atomic<std::uint32_t>, kMostDescriptors> passes;
// Whether a file was opened for writing, by a hash of its inode. A collision costs only speed.
std::array<std::atomic<bool>, 1U << 16U> written;

bool is_tracked(int fd) { return fd >= 0 && fd < kMostDescriptors && is_watching(); }

bool is_for_reading(int flags) { return (flags & (O_ACCMODE | O_PATH)) == O_RDONLY; }

bool has_bytes(int fd) {
  struct stat status {};
  return ::fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

// Null unless it is a regular file.
std::atomic<bool>* written_flag_of(int fd) {
  struct stat status {};
  return ::fstat(fd, &status) == 0 && S_ISREG(status.st_mode)
             ? &written[status.st_ino % written.size()]
             : nullptr;
}

void note_writer(int fd) {
  Host* const host = running_host();
  const Inside inside;
  std::atomic<bool>* const flag = written_flag_of(fd);
  if (flag != nullptr) *flag = true;
  if (flag != nullptr && host != nullptr) host->files().opened_for_writing(fd);
}

Token identify(const std::optional<Name>& name, int fd) {
  Host* const host = name ? load_host() : nullptr;
  return host != nullptr ? host->files().identify(*name, fd) : kForeign;
}

// Not inlined, so that a signal handler that reads a pipe gets no Path on its small stack.
[[gnu::noinline]] Token identify_as_opened(int fd) {
  Path buffer;
  return identify(name_as_opened(fd, buffer), fd);
}

[[gnu::noinline]] Token identify_as_spelt(int fd, int directory, const char* path) {
  Path buffer;
  const std::optional<Name> name = name_as_spelt(directory, path, buffer);
  const Token token = name && has_bytes(fd) ? identify(name, fd) : kForeign;
  // The file's real path is looked up only if the program reads it.
  return token == kForeign ? kUnknown : token;
}

}  // namespace

int note_as(int fd, Token token) {
  if (!is_tracked(fd)) return fd;
  tokens[fd].store(token, std::memory_order_relaxed);
  passes[fd].store(0, std::memory_order_relaxed);
  return fd;
}

int note_copy(int fd, int original) {
  return note_as(
      fd, is_tracked(original) ? tokens[original].load(std::memory_order_relaxed) : kUnknown);
}

int note_open(int fd, int directory, const char* path, int flags) {
  if (!is_tracked(fd)) return fd;
  Token token = kForeign;
  if ((flags & O_ACCMODE) != O_RDONLY) {
    note_writer(fd);
  } else if (path == nullptr || (flags & O_DIRECTORY) != 0) {
    token = kUnknown;
  } else if (is_for_reading(flags) && lmdb_opening == nullptr) {
    const Inside inside;
    token = identify_as_spelt(fd, directory, path);
  }
  return note_as(fd, token);
}

bool may_be_written(int fd) {
  const std::atomic<bool>* const flag = written_flag_of(fd);
  return flag == nullptr || *flag;
}

Token token_of(int fd) {
  if (!is_tracked(fd)) return kForeign;
  Token token = tokens[fd].load(std::memory_order_relaxed);
  if (token != kUnknown) return token;
  const Inside inside;
  token = has_bytes(fd) && is_for_reading(::fcntl(fd, F_GETFL)) ? identify_as_opened(fd) : kForeign;
  tokens[fd].store(token, std::memory_order_relaxed);
  return token;
}

ssize_t read_served(int fd, const iovec* parts, int count, off_t offset) {
  const Token token = token_of(fd);
  if (token == kForeign) return FileCalls::kDeclined;
  Host* const host = running_host();
  std::uint32_t pass = passes[fd].load(std::memory_order_relaxed);
  if (count == 1 && parts != nullptr && parts->iov_len <= pass) {
    passes[fd].store(pass - static_cast<std::uint32_t>(parts->iov_len), std::memory_order_relaxed);
    host->files().count_passed(parts->iov_len);
    return FileCalls::kDeclined;
  }
  const Inside inside;
  pass = 0;
  const ssize_t size = host->files().read(token, fd, parts, count, offset, pass);
  passes[fd].store(pass, std::memory_order_relaxed);
  if (size != FileCalls::kStale) return size;
  tokens[fd].store(kUnknown, std::memory_order_relaxed);
  return FileCalls::kDeclined;
}

}  // namespace forebay::preload
