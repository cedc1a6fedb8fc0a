#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace forebay {

std::string errno_text(int code = errno);

// Owns a file descriptor; negative for none.
class UniqueFd {
 public:
  explicit UniqueFd(int fd = -1) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  UniqueFd& operator=(UniqueFd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd();

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

// An unnamed file of zeros in DRAM, which costs nothing until it is touched. Throws Error.
UniqueFd memory_file(const std::string& label, std::uint64_t size_bytes);

// A file in `directory` that is deleted when closed. On failure, no descriptor, and errno is set.
UniqueFd unnamed_file_in(const std::string& directory);

// These three return 0 or an errno. Past `ulimit -f` they return EFBIG instead of raising SIGXFSZ.
[[nodiscard]] int resize(int fd, std::uint64_t size_bytes);
// Writes all of `bytes` at `offset`.
[[nodiscard]] int write_at(int fd, std::uint64_t offset, std::span<const std::byte> bytes);
// Gives a range of a file real space, so that touching its mapping cannot raise SIGBUS on a full
// file system.
[[nodiscard]] int preallocate(int fd, std::uint64_t offset, std::uint64_t size_bytes);

bool is_on_tmpfs(int fd);

// Expands a leading "~" or "~user", which no shell does for Python, a quoted pattern or "--cache=".
std::string with_home(std::string_view path);

// The first page of one of the kernel's small files; empty if it cannot be read.
std::string read_start(const std::string& file);

// Owns page-aligned memory, which costs nothing until it is touched. The factories throw Error.
class Mapping {
 public:
  Mapping() = default;
  // Zeroed, on huge pages where the kernel offers them.
  static Mapping anonymous(std::size_t size_bytes);
  // Like anonymous(), but a forked child gets zeros. With copy-on-write, a fork during a direct
  // read may give the bytes to the child, and leave the parent without them.
  static Mapping for_reads(std::size_t size_bytes);
  // Maps a file's first `size_bytes` shared and writable, aligned for huge pages.
  static Mapping of_file(int fd, std::size_t size_bytes);

  // Maps a file's first `size_bytes` through a read-only descriptor, so mprotect cannot make it
  // writable. The file has a shared flock for as long as any copy of the mapping lasts.
  static Mapping read_only(int fd, std::size_t size_bytes);

  [[nodiscard]] std::byte* data() const { return base_.get(); }
  [[nodiscard]] std::size_t size() const { return base_ ? base_.get_deleter().size_bytes : 0; }
  [[nodiscard]] std::span<std::byte> bytes() const { return {data(), size()}; }
  // Drops a file mapping's pages from this process until their next use (MADV_DONTNEED).
  void drop_pages() const;

 private:
  struct Unmap {
    std::size_t size_bytes;
    bool is_of_file;
    void operator()(std::byte* base) const noexcept;
  };
  Mapping(int fd, std::size_t size_bytes, int protection, int flags, void* place = nullptr);

  std::unique_ptr<std::byte, Unmap> base_{nullptr, Unmap{0, false}};
};

}  // namespace forebay
