#include "io/sequential_reader.hpp"

#include <algorithm>

#include "base/ensure.hpp"

namespace forebay {

SequentialReader::SequentialReader(const Source& source, Extent range, std::uint64_t buffer_bytes,
                                   PieceCallback passed)
    : source_(source),
      range_(range),
      on_passed_(std::move(passed)),
      ring_bytes_(
          std::max(2 * kLongestPeekBytes,
                   round_down(std::min(buffer_bytes, source.read_ahead_bytes()), kPieceBytes))),
      buffer_(Mapping::for_reads(kLongestPeekBytes + std::min(ring_bytes_, round_up(range.size)))) {
}

void SequentialReader::move_to(std::uint64_t offset, std::uint64_t size) {
  offset -= range_.offset;
  ensure(size <= kLongestPeekBytes && size <= left_after(range_.size, offset) &&
             offset + kPieceBytes >= front_end_,
         "a peek is in range");
  if (!reader_) reader_ = source_.open_reader();
  ask_for_more();
  while (offset >= front_end_) {
    await(front_end_);
    pass_front();
    ask_for_more();
  }
  const std::uint64_t end = offset + size;
  await(end);

  const std::uint64_t before_wrap = ring_bytes_ - offset % ring_bytes_;
  moves_at_ = range_.offset + front_end_;
  view_ = {range_.offset + offset, round_up(end, kPieceBytes) - offset};
  view_data_ = address_of(offset);
  if (size > before_wrap) {
    std::byte* const copy = address_of(0) - before_wrap;
    std::copy_n(view_data_, before_wrap, copy);
    view_data_ = copy;
  }
}

void SequentialReader::ask_for_more() {
  const std::uint64_t limit = front_end_ - kPieceBytes + ring_bytes_;
  for (; asked_end_ < std::min(limit, range_.size); asked_end_ += kPieceBytes) {
    const std::uint64_t size = std::min(kPieceBytes, round_up(range_.size) - asked_end_);
    reader_->submit(range_.offset + asked_end_, {address_of(asked_end_), size},
                    asked_end_ / kPieceBytes);
    arrived_.push_back(false);
  }
}

void SequentialReader::await(std::uint64_t end) {
  const std::uint64_t front = front_end_ / kPieceBytes - 1;
  const auto needed = static_cast<std::ptrdiff_t>(divide_up(end, kPieceBytes) - front);
  const auto has_all = [&] {
    return std::ranges::find(arrived_, false) - arrived_.begin() >= needed;
  };
  // At least once, to start the reads that were just queued.
  do {
    for (const Reader::Finished& finished : has_all() ? reader_->poll() : reader_->wait()) {
      if (finished.error) std::rethrow_exception(finished.error);
      arrived_[finished.tag - front] = true;
    }
  } while (!has_all());
}

void SequentialReader::pass_front() {
  const std::uint64_t offset = front_end_ - kPieceBytes;
  if (on_passed_)
    on_passed_(range_.offset + offset,
               {address_of(offset), std::min(kPieceBytes, round_up(range_.size) - offset)});
  arrived_.pop_front();
  front_end_ += kPieceBytes;
}

void SequentialReader::finish() {
  while (!arrived_.empty()) {
    await(front_end_);
    pass_front();
  }
}

}  // namespace forebay
