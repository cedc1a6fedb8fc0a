#include "frontends/preload/shim/stream.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace forebay::preload {
namespace {

// Of FILE::_flags.
constexpr int kUsersBuffer = 0x1;
constexpr int kNoWrites = 0x8;
constexpr int kAfterUngetc = 0x100;
constexpr int kOnDescriptor = 0x2000;

constexpr std::size_t kLargestBufferBytes = std::size_t{16} << 20U;
constexpr off_t kUnknownOffset = -1;
// The orientation that a real read would give the stream. Without it, a seek after ungetc goes
// astray.
constexpr int kBytes = -1;

}  // namespace

bool Stream::has_descriptor(const FILE* file) { return (file->_flags & kOnDescriptor) != 0; }

bool Stream::is_served(FILE* file) {
  return has_descriptor(file) && (file->_flags & kNoWrites) != 0 && file->_mode <= 0 &&
         token_of(file->_fileno) != kForeign;
}

Stream::Stream(FILE* file) : file_(file) {
  ::flockfile(file);
  if (file->_IO_buf_base != nullptr) return;
  const Inside inside;
  ::setvbuf(file, nullptr, _IOFBF, 0);  // Allocates the buffer, as the first read would.
}

bool Stream::is_plain() const {
  return (file_->_flags & (kAfterUngetc | _IO_EOF_SEEN)) == 0 && file_->_markers == nullptr &&
         file_->_IO_buf_base != nullptr;
}

std::size_t Stream::read(void* into, std::size_t size) {
  const ssize_t count =
      std::max<ssize_t>(0, read_served(file_->_fileno, into, size, FileCalls::kAtPosition));
  if (file_->_offset != kUnknownOffset) file_->_offset += count;
  return static_cast<std::size_t>(count);
}

void Stream::compact() {
  char* const start = file_->_IO_buf_base;
  const std::size_t size = buffered();
  if (size > 0) std::memmove(start, file_->_IO_read_ptr, size);
  file_->_IO_read_base = file_->_IO_read_ptr = start;
  file_->_IO_write_base = file_->_IO_write_ptr = file_->_IO_write_end = start;
  file_->_IO_read_end = start + size;
}

void Stream::top_up() {
  if (!is_plain() || buffered() == capacity()) return;
  compact();
  file_->_IO_read_end += read(file_->_IO_read_end, capacity() - buffered());
}

void Stream::refill() {
  file_->_mode = kBytes;
  top_up();
}

void Stream::prepare_byte() {
  if (buffered() == 0) refill();
}

void Stream::prepare_line(int delimiter, std::size_t most) {
  for (std::size_t searched = 0; buffered() < most;) {
    const std::size_t held = buffered();
    if (held > searched &&
        std::memchr(file_->_IO_read_ptr + searched, delimiter, held - searched) != nullptr)
      return;
    if (held == capacity()) grow();
    refill();
    if (buffered() == held) return;
    searched = held;
  }
}

void Stream::grow() {
  if (!is_plain() || (file_->_flags & kUsersBuffer) != 0 || capacity() >= kLargestBufferBytes)
    return;
  const Inside inside;
  const std::size_t size = 2 * capacity();
  char* const larger = static_cast<char*>(std::malloc(size));
  if (larger == nullptr) return;
  char* const smaller = std::exchange(file_->_IO_buf_base, larger);
  file_->_IO_buf_end = larger + size;
  compact();
  std::free(smaller);
}

std::size_t Stream::take(void* into, std::size_t size) {
  if (!is_plain()) return 0;
  std::size_t done = 0;
  for (std::size_t count = 1; done < size && count > 0; done += count) {
    char* const next = static_cast<char*>(into) + done;
    if (buffered() == 0 && size - done >= capacity()) {
      file_->_mode = kBytes;
      compact();
      count = read(next, size - done);
      continue;
    }
    prepare_byte();
    count = std::min(size - done, buffered());
    std::memcpy(next, file_->_IO_read_ptr, count);
    file_->_IO_read_ptr += count;
  }
  return done;
}

int Stream::seek(off_t offset, int whence, decltype(&fseeko) real_seek) {
  struct stat status {};
  off_t base = whence == SEEK_SET ? 0 : -1;
  if (whence == SEEK_CUR) base = ::ftello(file_);
  if (whence == SEEK_END && ::fstat(file_->_fileno, &status) == 0) base = status.st_size;
  off_t target = 0;
  if (base < 0 || __builtin_add_overflow(base, offset, &target) || target < 0 || capacity() == 0) {
    return real_seek(file_, offset, whence);
  }
  // To a multiple of the buffer's size, the real call reads nothing.
  const std::size_t rest = static_cast<std::size_t>(target) & (capacity() - 1);
  if (real_seek(file_, target - static_cast<off_t>(rest), SEEK_SET) != 0) return -1;
  if (buffered() < rest) top_up();
  if (buffered() < rest || !is_plain()) return real_seek(file_, target, SEEK_SET);
  file_->_IO_read_ptr += rest;
  return 0;
}

}  // namespace forebay::preload
