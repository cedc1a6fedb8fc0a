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

// A file in `directory` that goes when it is closed; or none, with errno set.
UniqueFd unnamed_file_in(const std::string& directory);

// These three return 0 or an errno. Past `ulimit -f` that is EFBIG, where the kernel would kill.
[[nodiscard]] int resize(int fd, std::uint64_t size_bytes);
// All of `bytes`, at `offset`.
[[nodiscard]] int write_at(int fd, std::uint64_t offset, std::span<const std::byte> bytes);
// Gives a range of a file real space, so that touching its mapping cannot raise SIGBUS on a full
// file system.
[[nodiscard]] int preallocate(int fd, std::uint64_t offset, std::uint64_t size_bytes);

bool is_on_tmpfs(int fd);

// With a leading "~" or "~user" expanded. No shell does that in Python, in a quoted pattern, or
// after "--cache=".
std::string with_home(std::string_view path);

// The first page of one of the kernel's small files; empty if it cannot be read.
std::string read_start(const std::string& file);

// Owns page-aligned memory, which costs nothing until it is touched. The factories throw Error.
class Mapping {
 public:
  Mapping() = default;
  // Zeroed, on huge pages where the kernel offers them.
  static Mapping anonymous(std::size_t size_bytes);
  // Likewise, but a forked child gets zeros. With copy-on-write, a fork during a direct read may
  // give the bytes to the child, and leave the parent without them.
  static Mapping for_reads(std::size_t size_bytes);
  // Shared and writable, of a file's first `size_bytes`; placed so that it can have huge pages.
  static Mapping of_file(int fd, std::size_t size_bytes);

  // Of a file's first `size_bytes`, through a descriptor of its own that no mprotect can make
  // writable. The file has a shared flock for as long as any copy of the mapping lasts.
  static Mapping read_only(int fd, std::size_t size_bytes);

  [[nodiscard]] std::byte* data() const { return base_.get(); }
  [[nodiscard]] std::size_t size() const { return base_ ? base_.get_deleter().size_bytes : 0; }
  [[nodiscard]] std::span<std::byte> bytes() const { return {data(), size()}; }
  // If it is of a file, takes its pages out of this process until they are next touched.
  void shed() const;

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
