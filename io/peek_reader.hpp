#pragma once

#include "base/text.hpp"
#include "io/source.hpp"

namespace forebay {

// Shows a parser the bytes of a source, from front to back. For one thread at a time.
class PeekReader {
 public:
  static constexpr std::uint64_t kLongestPeekBytes = 2 * kMiB;

  virtual ~PeekReader() = default;

  // The `size` bytes at `offset`, which lie within the reader's range. They are valid until the
  // next call, whose offset must not be lower. Throws DataError.
  Bytes peek(std::uint64_t offset, std::uint64_t size) {
    if (offset + size > view_.end() || offset < view_.offset || offset >= moves_at_)
      move_to(offset, size);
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

  // Ends the reads under way. No read may follow.
  virtual void finish() {}
  [[nodiscard]] virtual std::uint64_t bytes_read() const = 0;

 protected:
  static constexpr std::uint64_t kPieceBytes = kMiB;

  // Makes the view hold these bytes.
  virtual void move_to(std::uint64_t offset, std::uint64_t size) = 0;

  Extent view_;  // The source bytes that are contiguous at `view_data_`.
  const std::byte* view_data_ = nullptr;
  std::uint64_t moves_at_ = 0;  // A peek from here on moves the view, even if that holds it.
};

}  // namespace forebay
