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

// Gives a range of a file real space, so that touching its mapping cannot raise SIGBUS on a full
// file system. Returns 0 or an errno.
[[nodiscard]] int preallocate(int fd, std::uint64_t offset, std::uint64_t size_bytes);

bool is_on_tmpfs(int fd);

inline bool lies_in(std::span<const std::byte> bytes, const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) -
             reinterpret_cast<std::uintptr_t>(bytes.data()) <
         bytes.size();
}

// The machine's pages that hold a range of memory.
std::span<std::byte> whole_pages(std::span<const std::byte> range);
// How much of those pages is not in memory; all, if that cannot be told.
std::uint64_t absent_bytes(std::span<std::byte> pages);
// A figure of /proc/meminfo or a file like it, by its label; 0 if it is not there.
std::uint64_t meminfo_bytes(const std::string& file, std::string_view label);

// Owns page-aligned memory, which costs nothing until it is touched. The factories throw Error.
class Mapping {
 public:
  Mapping() = default;
  // Zeroed, on huge pages where the kernel offers them.
  static Mapping anonymous(std::size_t size_bytes);
  // Shared and writable, of a file's first `size_bytes`.
  static Mapping of_file(int fd, std::size_t size_bytes);

  // Of a file's first `size_bytes`, through a descriptor of its own that no mprotect can make
  // writable. The file has a shared flock for as long as any copy of the mapping lasts.
  static Mapping read_only(int fd, std::size_t size_bytes);

  [[nodiscard]] std::byte* data() const { return base_.get(); }
  [[nodiscard]] std::size_t size() const { return base_ ? base_.get_deleter().size_bytes : 0; }
  [[nodiscard]] std::span<std::byte> bytes() const { return {data(), size()}; }

 private:
  struct Unmap {
    std::size_t size_bytes;
    void operator()(std::byte* base) const noexcept;
  };
  Mapping(int fd, std::size_t size_bytes, int protection, int flags);

  std::unique_ptr<std::byte, Unmap> base_{nullptr, Unmap{0}};
};

}  // namespace forebay
