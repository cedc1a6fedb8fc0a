#pragma once

#include "formats/fields/row.hpp"
#include "runtime/dataset/dataset.hpp"
#include "runtime/shrink/scaling.hpp"

namespace forebay {

// Makes a row of a stored record, in which its image and masks are as small as `shrink` says.
// Thread-safe.
class Shrinker {
 public:
  // The delivered field that it would shrink, if the dataset has one.
  static std::optional<std::size_t> find_image(const Dataset& dataset, const Options& options);

  // `options` have `shrink`. `dataset` must outlive it.
  Shrinker(const Dataset& dataset, std::size_t image, const Options& options);

  [[nodiscard]] std::size_t image() const { return image_; }
  // For its rows. It gives the dataset's fields, and the size that the record has as stored.
  [[nodiscard]] const Decoder& decoder() const { return *decoder_; }

  // Returns whether the image is smaller now. A record that cannot be parsed becomes a row that
  // decoder() refuses. A record keeps its size if its image or a mask cannot be decoded, or if
  // a JPEG cannot hold its image.
  bool shrink(StoredRecord record, RowWriter& row) const;

 private:
  class Fields;

  // Those that change.
  [[nodiscard]] Fields shrink_fields(const Fields& stored) const;
  // Adds it to `out`; or returns nullopt, if it is to stay as it is. Throws BadRecord.
  std::optional<Scaling> shrink_image(const FieldValue& image, FieldWriter& out) const;

  const Decoder& stored_;
  std::unique_ptr<Decoder> decoder_;
  std::size_t image_;
  std::vector<bool> are_masks_;  // By field.
  std::uint32_t shorter_side_;
  std::uint32_t quality_;
};

}  // namespace forebay
