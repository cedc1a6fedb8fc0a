#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>

namespace forebay {

// A key for one of many independent draws under `key`. (SplitMix64's finaliser.)
constexpr std::uint64_t derive_key(std::uint64_t key, std::uint64_t label) {
  const auto mix = [](std::uint64_t word) {
    word = (word ^ word >> 30U) * 0xBF58476D1CE4E5B9;
    word = (word ^ word >> 27U) * 0x94D049BB133111EB;
    return word ^ word >> 31U;
  };
  return mix(mix(key + 0x9E3779B97F4A7C15) + label);
}

// A keyed shuffle of 0 to size - 1, computed one place at a time with no table: a Feistel network
// over the next power of two, applied again until it lands in range. It is the same on every
// machine, and users' orders depend on every constant in it.
class Permutation {
 public:
  constexpr Permutation(std::uint64_t size, std::uint64_t key)
      : size_(size), low_bits_(bits_for(size) / 2), high_bits_(bits_for(size) - low_bits_) {
    for (std::size_t round = 0; round < keys_.size(); ++round)
      keys_[round] = derive_key(key, round);
  }

  // `place` is below the size.
  [[nodiscard]] constexpr std::uint64_t operator()(std::uint64_t place) const {
    do {
      place = scramble(place);
    } while (place >= size_);
    return place;
  }

  static constexpr std::size_t kMostAtOnce = 256;
  // The same for the places from `first` on, several times as fast.
  void fill(std::uint64_t first, std::span<std::uint64_t> results) const;

  [[nodiscard]] constexpr std::uint64_t size() const { return size_; }

  // One step. It may land past the size.
  [[nodiscard]] constexpr std::uint64_t scramble(std::uint64_t word) const {
    std::uint64_t low = word & ((std::uint64_t{1} << low_bits_) - 1);
    std::uint64_t high = word >> low_bits_;
    for (std::size_t round = 0; round < keys_.size(); round += 2) {
      high ^= hash(low ^ keys_[round]) >> (64 - high_bits_);
      low ^= hash(high ^ keys_[round + 1]) >> (64 - low_bits_);
    }
    return high << low_bits_ | low;
  }

  // Its high bits depend on every bit of `word`.
  static constexpr std::uint64_t hash(std::uint64_t word) {
    word *= 0xD6E8FEB86659FD93;
    return (word ^ word >> 32U) * 0xD6E8FEB86659FD93;
  }

 private:
  // Narrower halves would give few and uneven shuffles.
  static constexpr unsigned kFewestBits = 8;

  static constexpr unsigned bits_for(std::uint64_t size) {
    return std::max(kFewestBits, static_cast<unsigned>(std::bit_width(size - 1)));
  }

  std::uint64_t size_;
  unsigned low_bits_;
  unsigned high_bits_;
  std::array<std::uint64_t, 6> keys_{};
};

}  // namespace forebay
