#pragma once

#include <deque>
#include <functional>

#include "base/posix.hpp"
#include "base/text.hpp"
#include "io/source.hpp"

namespace forebay {

// Reads a source from front to back, far enough ahead to keep its storage busy. For one thread at a
// time.
class SequentialReader {
 public:
  static constexpr std::uint64_t kLongestPeekBytes = 2 * kMiB;

  // Called with each piece of the source, in order, once the caller has moved past the piece.
  using PieceCallback = std::function<void(std::uint64_t offset, Bytes pages)>;

  // Allocates about `buffer_bytes`: at least 6 MiB, and no more than read-ahead can use.
  SequentialReader(const Source& source, std::uint64_t buffer_bytes, PieceCallback passed = {});

  // The `size` bytes at `offset`, which lie within the source. They are valid until the next call,
  // whose offset must not be lower. Throws DataError.
  Bytes peek(std::uint64_t offset, std::uint64_t size) {
    if (offset + size > view_.end() || offset >= front_end_) move_to(offset, size);
    return {view_data_ + (offset - view_.offset), size};
  }

  // Calls take(bytes) with an extent of any length, piece by piece.
  template <class Take>
  void read(Extent extent, Take take) {
    for (std::uint64_t offset = extent.offset; offset < extent.end();) {
      const std::uint64_t end = std::min(extent.end(), round_up(offset + 1, kPieceBytes));
      take(peek(offset, end - offset));
      offset = end;
    }
  }

  // Gives the callback everything that has been read ahead. No read may follow.
  void finish();

  [[nodiscard]] std::uint64_t bytes_read() const { return std::min(asked_end_, source_.size()); }

 private:
  static constexpr std::uint64_t kPieceBytes = kMiB;

  void move_to(std::uint64_t offset, std::uint64_t size);
  void ask_for_more();
  void await(std::uint64_t end);
  void pass_front();
  [[nodiscard]] std::byte* address_of(std::uint64_t offset) const {
    return buffer_.data() + kLongestPeekBytes + offset % ring_bytes_;
  }

  const Source& source_;
  PieceCallback on_passed_;
  std::uint64_t ring_bytes_;
  // kLongestPeekBytes of room, then the ring. A peek that wraps copies the ring's end to the room.
  Mapping buffer_;
  std::unique_ptr<Reader> reader_;  // After the buffer, which must outlive its reads.
  std::deque<bool> arrived_;        // By piece, from the front one.
  std::uint64_t front_end_ = kPieceBytes;
  std::uint64_t asked_end_ = 0;
  Extent view_;  // The source bytes that are contiguous at `view_data_`.
  const std::byte* view_data_;
};

}  // namespace forebay
