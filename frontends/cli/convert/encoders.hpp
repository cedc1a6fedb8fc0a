#pragma once

#include <functional>

#include "runtime/job/job.hpp"

// How a record's fields become the payload of another format. docs/commands.md has the rules. The
// factories throw Error if the format has no place for the dataset's fields.
namespace forebay::cli {

// What the user has said of the input's arrays of pixels.
struct StoredPixels {
  std::optional<Layout> layout;
  bool is_bgr = false;
};

// Appends record `index` of a batch's fields. Throws BadRecord rather than change a whole number.
using Encoder = std::function<void(std::span<const Tensor> fields, std::size_t index,
                                   std::uint64_t id, std::string& out)>;

// SageMaker's Record.
Encoder protobuf_encoder(const Job& job, const StoredPixels& pixels);
// MXNet's IRHeader, and then the data.
Encoder image_record_encoder(const Job& job, const StoredPixels& pixels);
// Caffe's Datum.
Encoder datum_encoder(const Job& job, const StoredPixels& pixels);
// Of a dataset that is opened with `raw`.
Encoder copying_encoder();

}  // namespace forebay::cli
