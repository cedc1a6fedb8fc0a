#pragma once

#include <string>
#include <string_view>

#include "runtime/dataset/dataset.hpp"
#include "runtime/order/schedule.hpp"

namespace forebay {

// Where a run stands, and all that decides its order. It is the same on every rank. Its JSON is a
// stored format, which docs/stored-formats.md describes.
class ResumeState {
 public:
  static constexpr std::size_t kLongestBytes = 64 * kMiB;

  // At the start of a run. `spec` was chosen for `options`. It sweeps the index.
  ResumeState(const Dataset& dataset, const OrderSpec& spec, Options options);
  // Throws OptionError.
  explicit ResumeState(std::string_view json);

  [[nodiscard]] std::string to_json() const;

  // `options` with this state's order but for its sizes, for as many ranks as they have. Throws
  // OptionError if a stated option differs from the state's, or if the ranks cannot share the
  // lanes. An option at its default counts as stated only if `named` has it, with dashes.
  [[nodiscard]] Options applied_to(Options options, std::span<const std::string> named = {}) const;
  // A dataset that has grown needs sizes of its own. Any other takes with_sizes() and stripes().
  [[nodiscard]] bool is_outgrown_by(const Dataset& dataset) const {
    return dataset.index().records() > records_;
  }
  [[nodiscard]] Options with_sizes(Options options) const;
  [[nodiscard]] Stripes stripes() const { return stripes_; }
  // For a job with the options from applied_to() and with_sizes(). Returns true if the dataset has
  // grown since, which a state at the end of an epoch allows. Throws DataError if the state is of
  // another dataset; or OptionError, if it lies past the epoch's `batches` or the spec is not its
  // own.
  [[nodiscard]] bool require_fit(const Dataset& dataset, const Options& options,
                                 const OrderSpec& spec, std::uint64_t batches) const;
  // What image options differ from those of the run that saved it; empty if none is known to.
  [[nodiscard]] std::string describe_other_images(const Options& options) const;

  ResumePoint point;

 private:
  void require_growth(const Dataset& dataset, const Options& options) const;

  std::uint64_t fingerprint_ = 0;
  std::uint64_t records_ = 0;
  // These four are not in version 1.
  std::string landmarks_;
  std::uint64_t reading_ = 0;  // A checksum of reading_options().
  std::uint64_t classes_ = 0;  // That have names.
  std::uint64_t class_digest_ = 0;
  std::optional<std::string> image_options_;  // As stated_image_options() has them, one a line.
  std::uint64_t global_batch_size_ = 0;
  Stripes stripes_;  // In version 1, the blocks.
  Options order_;    // Only `state_version` and the options that the JSON holds are read.
};

}  // namespace forebay
