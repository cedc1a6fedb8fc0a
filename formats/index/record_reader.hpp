#pragma once

#include "base/text.hpp"
#include "io/extent_reader.hpp"

namespace forebay {

// Reads chosen records, where no block has them. For one thread at a time.
class RecordReader {
 public:
  virtual ~RecordReader() = default;

  // As ExtentReader::read(), for extents that the index gives. A record that is decoded from a
  // frame may differ in size from its extent.
  virtual void read(std::uint64_t count, const ExtentReader::ExtentOf& extent_of,
                    const ExtentReader::Receiver& receive) = 0;
  // From storage, in all calls so far.
  [[nodiscard]] virtual std::uint64_t bytes_read() const = 0;

  [[nodiscard]] std::vector<std::byte> copy(Extent record) {
    std::vector<std::byte> result;
    read(
        1, [&](std::uint64_t /*index*/) { return record; },
        [&](std::uint64_t /*index*/, Bytes bytes) { result.assign(bytes.begin(), bytes.end()); });
    return result;
  }
};

// For records that are their extents' bytes.
class InPlaceRecordReader final : public RecordReader {
 public:
  InPlaceRecordReader(const Source& source, std::uint64_t buffer_bytes)
      : reader_(source, buffer_bytes) {}

  void read(std::uint64_t count, const ExtentReader::ExtentOf& extent_of,
            const ExtentReader::Receiver& receive) override {
    reader_.read(count, extent_of, receive);
  }
  [[nodiscard]] std::uint64_t bytes_read() const override { return reader_.bytes_read(); }

 private:
  ExtentReader reader_;
};

}  // namespace forebay
