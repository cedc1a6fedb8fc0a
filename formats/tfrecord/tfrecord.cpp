#include "formats/crc32c.hpp"
#include "formats/format_type.hpp"
#include "formats/tfrecord/tensorflow_example.hpp"

namespace forebay {
namespace {

// A record is a length, the length's CRC, the data, and the data's CRC.
constexpr std::uint64_t kLengthBytes = 8;
constexpr std::uint64_t kCrcBytes = 4;
constexpr std::uint64_t kFrontBytes = kLengthBytes + kCrcBytes;

// The scan stops parsing if none of this many first records is an Example.
constexpr std::uint64_t kMostNonExamples = 100;

// Whether `bytes` end with the CRC of the rest.
bool ends_with_crc(Bytes bytes) {
  return masked(crc32c(bytes.first(bytes.size() - kCrcBytes))) ==
         load<std::uint32_t>(bytes.last(kCrcBytes).data());
}

Bytes checked_data(Bytes framed, std::vector<std::byte>& /*spare*/) {
  if (framed.size() < kFrontBytes + kCrcBytes || !ends_with_crc(framed.subspan(kFrontBytes)))
    throw BadRecord("its data fails its CRC", "restore the file from a copy");
  return framed.subspan(kFrontBytes, framed.size() - kFrontBytes - kCrcBytes);
}

class TfRecordScan {
 public:
  explicit TfRecordScan(Scan& scan) : scan_(scan) {}

  void take_file(Extent file) {
    for (std::uint64_t offset = file.offset; offset < file.end();)
      offset = take(offset, file.end());
  }

  // Empty unless most records are Examples.
  std::string schema() { return 2 * examples_ >= scan_.records() ? builder_.finish(scan_) : ""; }

 private:
  // Returns where the next record starts.
  std::uint64_t take(std::uint64_t offset, std::uint64_t end) {
    if (end - offset < kFrontBytes + kCrcBytes)
      return cut_short(offset, end, kFrontBytes + kCrcBytes);
    const Bytes front = scan_.reader().peek(offset, kFrontBytes);
    if (!ends_with_crc(front)) {
      scan_.reject(offset, "its length fails its CRC", "restore the file from a copy");
      return next_front(offset + 1, end);
    }
    const auto length = std::min(load<std::uint64_t>(front.data()), std::uint64_t{1} << 62U);
    const Extent record{offset, kFrontBytes + length + kCrcBytes};
    if (record.size > end - offset) return cut_short(offset, end, record.size);
    if (!scan_.is_within_limit(record)) return record.end();
    try {
      count_fields(checked_data(scan_.read_whole(record), spare_));
      scan_.append(record, length);
    } catch (const BadRecord& bad) {
      scan_.reject(offset, bad.what());
    }
    return record.end();
  }

  // A TFRecord may hold anything, so the decoder, not the scan, reports one that is no Example.
  void count_fields(Bytes data) {
    if (examples_ == 0 && scan_.records() >= kMostNonExamples) return;
    try {
      builder_.add(data);
      ++examples_;
    } catch (const BadRecord&) {
      return;
    }
  }

  std::uint64_t cut_short(std::uint64_t offset, std::uint64_t end, std::uint64_t needed) {
    scan_.reject_cut(offset, needed, end - offset);
    return end;
  }

  // There is no marker to look for, but a length's CRC serves as one.
  std::uint64_t next_front(std::uint64_t offset, std::uint64_t end) {
    for (; offset + kFrontBytes + kCrcBytes <= end; ++offset) {
      const Bytes front = scan_.reader().peek(offset, kFrontBytes);
      if (load<std::uint64_t>(front.data()) < end - offset && ends_with_crc(front)) return offset;
    }
    return end;
  }

  Scan& scan_;
  MessageSchemaBuilder builder_{kTensorFlowExample};
  std::uint64_t examples_ = 0;
  std::vector<std::byte> spare_;
};

// The scan checks both CRCs, and decoding checks the data's again.
class TfRecord final : public Format {
 public:
  using Format::Format;

  [[nodiscard]] std::string_view name() const override { return "tfrecord"; }

  void scan(Scan& scan) const override {
    TfRecordScan records(scan);
    for (std::size_t file = 0; file < files().size(); ++file)
      records.take_file(files().extent(file));
    scan.findings().schema = records.schema();
  }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view schema) const override {
    return unframing(checked_data,
                     make_message_decoder(kTensorFlowExample, schema, Decoder::Basis::sample));
  }
  [[nodiscard]] std::unique_ptr<Decoder> raw_decoder() const override {
    return unframing(checked_data, make_bytes_decoder());
  }
};

}  // namespace

extern const FormatType kTfRecordFormat{
    .name = "tfrecord",
    .matches =
        [](std::string_view head) {
          return head.size() >= kFrontBytes && ends_with_crc(as_bytes(head).first(kFrontBytes));
        },
    .evidence = FormatType::Evidence::checksum,
    .open = [](const DataFiles& data, const OpenContext& /*context*/) -> std::unique_ptr<Format> {
      return std::make_unique<TfRecord>(data.files);
    }};

}  // namespace forebay
