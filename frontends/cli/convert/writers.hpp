#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "base/text.hpp"

namespace forebay::cli {

// Frames records into a dataset, which appears only at finish(). Failures throw Error.
class DatasetWriter {
 public:
  virtual ~DatasetWriter() = default;
  // Throws BadRecord if the format cannot hold it.
  virtual void add(Bytes record) = 0;
  virtual void finish(bool may_replace) = 0;
  // The files that finish() makes.
  [[nodiscard]] virtual std::vector<std::filesystem::path> paths() const = 0;
};

// With an .idx beside it, whose keys count from 0.
std::unique_ptr<DatasetWriter> make_recordio_writer(const std::filesystem::path& output);
// Records are never split, since the SageMaker SDK would not join them.
std::unique_ptr<DatasetWriter> make_protobuf_writer(const std::filesystem::path& output);
// A directory. Its keys count from 0, in ten digits.
std::unique_ptr<DatasetWriter> make_lmdb_writer(const std::filesystem::path& output);

}  // namespace forebay::cli
