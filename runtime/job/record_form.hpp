#pragma once

#include "runtime/shrink/shrunk_records.hpp"

namespace forebay {

// The form in which a job's blocks hold its records: as the format gives them, or shrunk. Single
// reads give the same bytes. Immutable.
class RecordForm {
 public:
  // `dataset` must outlive it. Throws Error.
  RecordForm(const Dataset& dataset, const Options& options, Notes& notes)
      : dataset_(dataset),
        shrunk_(options.shrink ? std::make_unique<ShrunkRecords>(dataset, options, notes)
                               : nullptr) {}

  // Null unless images are shrunk.
  [[nodiscard]] const ShrunkRecords* shrunk() const { return shrunk_.get(); }
  // Null if the records are bytes of the source.
  [[nodiscard]] const FrameDecoder* frames() const {
    return shrunk_ ? shrunk_.get() : dataset_.format().frame_decoder();
  }
  // It gives the fields of the dataset's own decoder.
  [[nodiscard]] const Decoder& decoder() const {
    return shrunk_ ? shrunk_->shrinker().decoder() : dataset_.decoder();
  }
  // As Format::open_records().
  [[nodiscard]] std::unique_ptr<RecordReader> open(std::uint64_t buffer_bytes) const {
    return shrunk_ ? make_frame_reader(*shrunk_, buffer_bytes, "")
                   : dataset_.format().open_records(buffer_bytes);
  }

 private:
  const Dataset& dataset_;
  std::unique_ptr<const ShrunkRecords> shrunk_;
};

}  // namespace forebay
