#pragma once

#include "runtime/shrink/shrinker.hpp"

namespace forebay {

// What shrinking does to a few dozen of a dataset's records, and so what it is likely to do to the
// rest. The records depend on the index alone.
class ShrinkSample {
 public:
  // Gets each record as it is stored, and as a row.
  using Observer = std::function<void(StoredRecord stored, StoredRecord row)>;

  // Throws DataError.
  ShrinkSample(const Dataset& dataset, const Shrinker& shrinker, const Observer& observer = {});

  // Whether any of its images became smaller.
  [[nodiscard]] bool has_effect() const { return has_effect_; }
  // Of the rows, so it differs if another libjpeg makes other bytes.
  [[nodiscard]] std::uint64_t digest() const { return digest_; }
  // Stored bytes for each byte of rows.
  [[nodiscard]] double ratio() const { return ratio_; }

  // The likely size of a record's row.
  [[nodiscard]] double row_bytes(std::uint64_t extent_bytes) const;
  // Its standard deviation, as a share of it.
  [[nodiscard]] double spread() const { return spread_; }

 private:
  struct Sizes {
    double extent;
    double row;
  };
  void fit(std::span<const Sizes> seen);

  bool has_effect_ = false;
  std::uint64_t digest_ = 0;
  double ratio_ = 1;
  // A row takes factor_ * extent ^ power_.
  double factor_ = 1;
  double power_ = 0;
  double spread_ = 0;
};

}  // namespace forebay
