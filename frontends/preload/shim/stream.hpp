#pragma once

#include <cstdio>

#include "frontends/preload/shim/descriptors.hpp"

namespace forebay::preload {

// The C library's streams read by calls that no hook sees. So before a real stdio call, this puts
// into the stream's own buffer what the call will need. The stream stays an ordinary one, and
// whatever is not foreseen here, it reads from the source.
//
// It uses the fields of glibc's FILE, which are fixed by its ABI. It holds the stream's lock.
class Stream {
 public:
  static bool has_descriptor(const FILE* file);
  // Whether it is a byte stream, open only for reading, on a file that is served.
  static bool is_served(FILE* file);

  explicit Stream(FILE* file);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { ::funlockfile(file_); }

  // Fills the buffer if it is empty.
  void prepare_byte();
  // Fills the buffer until it holds a whole line, or `most` bytes of one.
  void prepare_line(int delimiter, std::size_t most);
  // Takes as much of `size` bytes as it can, and says how many.
  std::size_t take(void* into, std::size_t size);
  // As fseeko, which would read the source to fill the buffer.
  int seek(off_t offset, int whence, decltype(&fseeko) real_seek);

 private:
  [[nodiscard]] std::size_t buffered() const {
    return static_cast<std::size_t>(file_->_IO_read_end - file_->_IO_read_ptr);
  }
  [[nodiscard]] std::size_t capacity() const {
    return static_cast<std::size_t>(file_->_IO_buf_end - file_->_IO_buf_base);
  }
  [[nodiscard]] bool is_plain() const;
  // From the descriptor's position. 0 if it cannot.
  std::size_t read(void* into, std::size_t size);
  // Makes the buffer hold its unread bytes alone, at its start.
  void compact();
  void grow();
  void top_up();
  // As top_up(), and marks the stream as byte-oriented, as a real read would.
  void refill();

  FILE* file_;
};

}  // namespace forebay::preload
