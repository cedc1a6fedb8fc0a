#pragma once

#include <deque>
#include <functional>

#include "base/posix.hpp"
#include "io/peek_reader.hpp"

namespace forebay {

// Reads all of a range, far enough ahead to keep its storage busy.
class SequentialReader final : public PeekReader {
 public:
  // Called with each piece of the source, in order, once the caller has moved past the piece.
  using PieceCallback = std::function<void(std::uint64_t offset, Bytes pages)>;

  // Allocates about `buffer_bytes`: at least 6 MiB, and no more than read-ahead can use.
  SequentialReader(const Source& source, std::uint64_t buffer_bytes, PieceCallback passed = {})
      : SequentialReader(source, {0, source.size()}, buffer_bytes, std::move(passed)) {}
  // `range` starts at a page.
  SequentialReader(const Source& source, Extent range, std::uint64_t buffer_bytes,
                   PieceCallback passed = {});

  // Gives the callback everything that has been read ahead.
  void finish() override;
  [[nodiscard]] std::uint64_t bytes_read() const override {
    return std::min(asked_end_, range_.size);
  }

 private:
  void move_to(std::uint64_t offset, std::uint64_t size) override;
  // From here on, offsets count from the start of the range.
  void ask_for_more();
  void await(std::uint64_t end);
  void pass_front();
  [[nodiscard]] std::byte* address_of(std::uint64_t offset) const {
    return buffer_.data() + kLongestPeekBytes + offset % ring_bytes_;
  }

  const Source& source_;
  Extent range_;
  PieceCallback on_passed_;
  std::uint64_t ring_bytes_;
  // kLongestPeekBytes of room, then the ring. A peek that wraps copies the ring's end to the room.
  Mapping buffer_;
  std::unique_ptr<Reader> reader_;  // After the buffer, which must outlive its reads.
  std::deque<bool> arrived_;        // By piece, from the front one.
  std::uint64_t front_end_ = kPieceBytes;
  std::uint64_t asked_end_ = 0;
};

}  // namespace forebay
