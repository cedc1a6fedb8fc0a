#include "runtime/order/permutation.hpp"

#include <numeric>

namespace forebay {

namespace {

// Short loops with independent steps and no branches, which become vectors where 64-bit products
// can. A sanitizer cannot cope with code that is chosen while the program is loaded.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
[[gnu::target_clones("default", "arch=x86-64-v4")]]
#endif
void fill_results(const Permutation& permutation, std::uint64_t first, std::span<std::uint64_t> results) {
  constexpr std::size_t kMostAtOnce = Permutation::kMostAtOnce;
  std::array<std::uint64_t, kMostAtOnce> words;
  std::array<std::uint8_t, kMostAtOnce> owners;
  std::iota(words.begin(), words.begin() + results.size(), first);
  std::iota(owners.begin(), owners.begin() + results.size(), 0);
  for (std::size_t count = results.size(); count > 0;) {
    for (std::size_t i = 0; i < count; ++i) words[i] = permutation.scramble(words[i]);
    std::size_t outside = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint64_t word = results[owners[i]] = words[i];
      words[outside] = word;
      owners[outside] = owners[i];
      outside += word >= permutation.size() ? 1 : 0;
    }
    count = outside;
  }
}

}  // namespace

// The compiler would export the clones of a member function.
void Permutation::fill(std::uint64_t first, std::span<std::uint64_t> results) const {
  fill_results(*this, first, results);
}

}  // namespace forebay
