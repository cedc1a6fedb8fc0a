#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

// SHA-256 (FIPS 180-4) and its HMAC (RFC 2104), for the few hundred bytes of a signature. libcurl
// may be built on any TLS library, so none is there to borrow them from.

namespace forebay::remote {

// 32 bytes.
inline std::string sha256(std::string_view text) {
  using Word = std::uint32_t;
  struct Constants {
    std::array<Word, 8> start;
    std::array<Word, 64> rounds;
  };
  // The fractions of the square and cube roots of the first primes.
  static const Constants constants = [] {
    const auto fraction = [](double root) { return Word(std::ldexp(std::fmod(root, 1), 32)); };
    Constants made{};
    for (unsigned number = 2, found = 0; found < made.rounds.size(); ++number) {
      unsigned divisor = 2;
      while (number % divisor != 0) ++divisor;
      if (divisor < number) continue;
      if (found < made.start.size()) made.start[found] = fraction(std::sqrt(number));
      made.rounds[found++] = fraction(std::cbrt(number));
    }
    return made;
  }();

  std::string padded = std::string(text) + '\x80';
  padded.resize((padded.size() + 8 + 63) / 64 * 64 - 8);
  for (int shift = 56; shift >= 0; shift -= 8)
    padded += static_cast<char>(std::uint64_t{text.size()} * 8 >> shift);

  using std::rotr;
  std::array<Word, 8> state = constants.start;
  for (std::size_t block = 0; block < padded.size(); block += 64) {
    std::array<Word, 64> w{};
    for (std::size_t i = 0; i < 64; ++i)
      w[i / 4] = w[i / 4] << 8U | static_cast<unsigned char>(padded[block + i]);
    for (std::size_t i = 16; i < 64; ++i) {
      w[i] = w[i - 16] + (rotr(w[i - 15], 7) ^ rotr(w[i - 15], 18) ^ w[i - 15] >> 3U) + w[i - 7] +
             (rotr(w[i - 2], 17) ^ rotr(w[i - 2], 19) ^ w[i - 2] >> 10U);
    }
    std::array<Word, 8> working = state;
    for (std::size_t i = 0; i < 64; ++i) {
      const auto [a, b, c, d, e, f, g, h] = working;
      const Word first = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) +
                         constants.rounds[i] + w[i];
      const Word second = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
      working = {first + second, a, b, c, d + first, e, f, g};
    }
    for (std::size_t i = 0; i < state.size(); ++i) state[i] += working[i];
  }

  std::string digest;
  for (const Word word : state) {
    for (int shift = 24; shift >= 0; shift -= 8) digest += static_cast<char>(word >> shift);
  }
  return digest;
}

inline std::string hmac_sha256(std::string_view key, std::string_view text) {
  const auto masked = [&](char mask) {
    std::string block = key.size() > 64 ? sha256(key) : std::string(key);
    block.resize(64);
    for (char& byte : block) byte = static_cast<char>(byte ^ mask);
    return block;
  };
  return sha256(masked(0x5C) + sha256(masked(0x36).append(text)));
}

inline std::string in_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const unsigned char byte : bytes) hex += {kDigits[byte / 16], kDigits[byte % 16]};
  return hex;
}

}  // namespace forebay::remote
