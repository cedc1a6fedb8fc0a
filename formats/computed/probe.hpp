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
  // Of the records' bytes; and of just their sizes and labels, which no processor's rounding
  // changes.
  [[nodiscard]] std::uint64_t digest() const { return digest_; }
  [[nodiscard]] std::uint64_t outline_digest() const { return outline_digest_; }

  [[nodiscard]] std::uint64_t mean_bytes() const { return static_cast<std::uint64_t>(mean_); }
  // For so many records around an index.
  [[nodiscard]] SizeGuess guess_at(std::uint64_t index, std::uint64_t count) const;

 private:
  void take(Workers& workers, std::span<const std::uint64_t> indexes, Notes& notes);

  std::map<std::uint64_t, Head> heads_;
  bool has_labels_ = false;
  std::uint64_t digest_ = 0;
  std::uint64_t outline_digest_ = 0;
  double mean_ = 0;
  double deviation_ = 0;
};

}  // namespace forebay::computed
