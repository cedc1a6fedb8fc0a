#pragma once

#include <atomic>
#include <optional>

#include "base/checksum.hpp"
#include "base/units.hpp"

namespace forebay {

// Hands out a file's room from its start, to processes that share one word of it. Room is never
// given back. The word has a check of its own, so that damage cannot hand out what is taken.
class RoomCursor {
 public:
  // `word` must outlive it. `end` is that of this process's room.
  RoomCursor(std::uint64_t& word, std::uint64_t end) : word_(word), end_(end) {}

  static std::uint64_t word_for(std::uint64_t offset) {
    const std::uint64_t units = divide_up(offset, kSampledAlignment);
    return units << kCheckBits | checksum(std::as_bytes(std::span(&units, 1))) >> (64 - kCheckBits);
  }
  // nullopt if the word is new, or damaged.
  static std::optional<std::uint64_t> offset_in(std::uint64_t word) {
    const std::uint64_t offset = (word >> kCheckBits) * kSampledAlignment;
    return word == word_for(offset) ? std::optional(offset) : std::nullopt;
  }

  // Call it first, with the end of all that is known to be taken.
  void start_from(std::uint64_t offset) const {
    for (std::uint64_t word = word_.load(); offset_in(word).value_or(0) < offset;) {
      if (word_.compare_exchange_weak(word, word_for(offset))) return;
    }
  }

  [[nodiscard]] std::uint64_t free_bytes() const {
    return left_after(end_, offset_in(word_.load()).value_or(end_));
  }
  // Returns where the room starts; nullopt if there is too little.
  [[nodiscard]] std::optional<std::uint64_t> take(std::uint64_t size_bytes) const {
    for (std::uint64_t word = word_.load();;) {
      const std::uint64_t start = offset_in(word).value_or(end_);
      if (start + size_bytes > end_) return std::nullopt;
      if (word_.compare_exchange_weak(word, word_for(start + size_bytes))) return start;
    }
  }

 private:
  static constexpr unsigned kCheckBits = 24;

  std::atomic_ref<std::uint64_t> word_;
  std::uint64_t end_;
};

}  // namespace forebay
