#pragma once

#include "runtime/shrink/sample.hpp"

namespace forebay {

// A dataset's records with their images shrunk. It makes them from the records that the format
// gives, for blocks and for single reads alike. Thread-safe.
class ShrunkRecords final : public FrameDecoder {
 public:
  // `options` have `shrink`. `dataset` must outlive it. It reads a sample. Throws Error.
  ShrunkRecords(const Dataset& dataset, const Options& options, Notes& notes);

  [[nodiscard]] const Shrinker& shrinker() const { return shrinker_; }
  // Differs whenever the rows may, for one version of the dataset.
  [[nodiscard]] std::uint64_t key() const { return key_; }

  [[nodiscard]] const Source& input() const override {
    return stored_ != nullptr ? stored_->input() : dataset_.source();
  }
  [[nodiscard]] std::uint64_t read_ahead_bytes() const override;
  [[nodiscard]] std::vector<Task> plan(std::span<const Extent> records,
                                       std::string_view only_field) const override;
  // As they are stored. refine_sizes() estimates the rows, from each record's size.
  [[nodiscard]] Sizes sizes_of(Extent stretch) const override {
    return stored_ != nullptr ? stored_->sizes_of(stretch) : Sizes{stretch.size, stretch.size};
  }
  void refine_sizes(BlockLayout& layout) const override;
  [[nodiscard]] std::uint64_t table_bytes() const override {
    return stored_ != nullptr ? stored_->table_bytes() : 0;
  }
  [[nodiscard]] std::uint64_t scratch_bytes() const override {
    return stored_ != nullptr ? stored_->scratch_bytes() : 0;
  }

 private:
  const Dataset& dataset_;
  const FrameDecoder* stored_;  // The format's own, if it has one.
  Shrinker shrinker_;
  ShrinkSample sample_;
  std::uint64_t key_;
};

}  // namespace forebay
