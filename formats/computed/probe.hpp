#pragma once

#include <map>

#include "base/notes.hpp"
#include "formats/computed/workers.hpp"
#include "formats/index/block_layout.hpp"

namespace forebay::computed {

// A few dozen records that are computed, and checked, at each opening. They are those that a survey
// would read, and which they are depends on the dataset alone.
class Probe {
 public:
  // Throws Error.
  Probe(Workers& workers, std::uint64_t records, Notes& notes);

  // By index.
  [[nodiscard]] const std::map<std::uint64_t, Head>& heads() const { return heads_; }
  // Whether it has all that a survey wants, and each sample has a label.
  [[nodiscard]] bool has_labels() const { return has_labels_; }
  // Of the records' bytes.
  [[nodiscard]] std::uint64_t digest() const { return digest_; }

  [[nodiscard]] std::uint64_t mean_bytes() const { return static_cast<std::uint64_t>(mean_); }
  // What each record counts as in the index. Resume states depend on it, so it is coarse. Whole
  // pages also let a block have a set number of records.
  [[nodiscard]] std::uint64_t extent_bytes() const {
    return std::bit_ceil(std::max(mean_bytes() - mean_bytes() / 4, kPageBytes));
  }
  // For so many records around an index.
  [[nodiscard]] SizeGuess guess_at(std::uint64_t index, std::uint64_t count) const;

 private:
  void take(Workers& workers, std::span<const std::uint64_t> indexes, Notes& notes);

  std::map<std::uint64_t, Head> heads_;
  bool has_labels_ = false;
  std::uint64_t digest_ = 0;
  double mean_ = 0;
  double deviation_ = 0;
};

}  // namespace forebay::computed
