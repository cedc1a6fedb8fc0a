#include "formats/fields/names.hpp"
#include "formats/format_type.hpp"
#include "formats/sidecar_indexes.hpp"
#include "formats/tfrecord/dali_index.hpp"
#include "formats/tfrecord/framing.hpp"
#include "formats/tfrecord/tensorflow_example.hpp"

namespace forebay::tfrecord {
namespace {

// The scan stops parsing if none of this many first records is an Example.
constexpr std::uint64_t kMostNonExamples = 100;

// Without an index beside a file, it reads every byte, to find the fields of all records.
class TfRecordScan final : public ShardScan {
 public:
  // `indexes` must outlive it.
  explicit TfRecordScan(const SidecarIndexes& indexes) : indexes_(indexes) {}

  [[nodiscard]] std::unique_ptr<ShardScan> fresh() const override {
    return std::make_unique<TfRecordScan>(indexes_);
  }
  [[nodiscard]] Inputs inputs(std::size_t file) const override { return indexes_.inputs(file); }

  void take_file(std::size_t file, Scan& scan) override {
    const Extent extent = scan.format().files().extent(file);
    if (indexes_.has(file) && may_trust_sidecar(extent, scan.options()) && take_index(file, scan))
      return;
    for (std::uint64_t offset = extent.offset; offset < extent.end();)
      offset = take(offset, extent.end(), scan);
  }

  void transfer(Archive& archive) override { archive(builder_, records_, examples_); }

  [[nodiscard]] bool absorb(const ShardScan& other) override {
    const auto& next = dynamic_cast<const TfRecordScan&>(other);
    if (!has_stopped_parsing()) {
      // Whether either would have stopped parsing at another record.
      if (examples_ > 0 ? next.has_stopped_parsing() : records_ > 0 && next.examples_ > 0)
        return false;
      if (!builder_.absorb(next.builder_)) return false;
      examples_ += next.examples_;
    }
    records_ += next.records_;
    return true;
  }

  // There is a schema only if most records are Examples.
  void finish(Scan& scan) override {
    if (2 * examples_ >= records_) scan.findings().schema = builder_.finish(scan);
  }

 private:
  [[nodiscard]] bool has_stopped_parsing() const {
    return examples_ == 0 && records_ >= kMostNonExamples;
  }

  // Whether the file's index has taken the place of its scan.
  bool take_index(std::size_t file, Scan& scan) {
    const DaliIndex index(indexes_.files(), file, scan.format().files().extent(file));
    TfRecordScan sampled(indexes_);
    if (!index.sample_fields(scan, sampled.builder_)) return false;
    sampled.records_ = sampled.examples_ = index.records().size();
    if (!absorb(sampled)) return false;
    for (const Extent record : index.records())
      scan.append(record, record.size - kFrontBytes - kCrcBytes);
    return true;
  }

  // Returns where the next record starts.
  std::uint64_t take(std::uint64_t offset, std::uint64_t end, Scan& scan) {
    if (end - offset < kFrontBytes + kCrcBytes)
      return cut_short(offset, end, kFrontBytes + kCrcBytes, scan);
    const Bytes front = scan.reader().peek(offset, kFrontBytes);
    if (!ends_with_crc(front)) {
      scan.reject(offset, "its length fails its CRC", "restore the file from a copy");
      return next_front(offset + 1, end, scan);
    }
    const auto length = std::min(load<std::uint64_t>(front.data()), std::uint64_t{1} << 62U);
    const Extent record{offset, kFrontBytes + length + kCrcBytes};
    if (record.size > end - offset) return cut_short(offset, end, record.size, scan);
    if (!scan.is_within_limit(record)) return record.end();
    try {
      count_fields(checked_data(scan.read_whole(record), spare_));
      scan.append(record, length);
      ++records_;
    } catch (const BadRecord& bad) {
      scan.reject(offset, bad.what());
    }
    return record.end();
  }

  // A TFRecord may hold anything, so the decoder, not the scan, reports one that is no Example.
  void count_fields(Bytes data) {
    if (has_stopped_parsing()) return;
    try {
      builder_.add(data);
      ++examples_;
    } catch (const BadRecord&) {
      return;
    }
  }

  static std::uint64_t cut_short(std::uint64_t offset, std::uint64_t end, std::uint64_t needed,
                                 Scan& scan) {
    scan.reject_cut(offset, needed, end - offset);
    return end;
  }

  // There is no marker to look for, but a length's CRC serves as one.
  static std::uint64_t next_front(std::uint64_t offset, std::uint64_t end, Scan& scan) {
    for (; offset + kFrontBytes + kCrcBytes <= end; ++offset) {
      const Bytes front = scan.reader().peek(offset, kFrontBytes);
      if (load<std::uint64_t>(front.data()) < end - offset && ends_with_crc(front)) return offset;
    }
    return end;
  }

  const SidecarIndexes& indexes_;
  std::uint64_t records_ = 0;
  MessageSchemaBuilder builder_{kTensorFlowExample};
  std::uint64_t examples_ = 0;
  std::vector<std::byte> spare_;
};

// The scan checks both CRCs, and decoding checks the data's again.
class TfRecord final : public Format {
 public:
  // `originals` are the files before decompression.
  TfRecord(FileSet files, const FileSet& originals)
      : Format(std::move(files)),
        indexes_(originals, {[](const std::string& shard) { return shard + ".idx"; },
                             [](const std::string& shard) { return shard + ".index"; },
                             [](const std::string& shard) {
                               return std::string(without_extension(shard)) + ".idx";
                             },
                             [](const std::string& shard) {
                               return std::string(without_extension(shard)) + ".index";
                             }}) {}

  [[nodiscard]] std::string_view name() const override { return "tfrecord"; }
  [[nodiscard]] Source::Identity identity() const override {
    return indexes_.added_to(source().identity());
  }

  [[nodiscard]] std::unique_ptr<ShardScan> start_shard_scan(Scan& /*scan*/) const override {
    return std::make_unique<TfRecordScan>(indexes_);
  }
  [[nodiscard]] bool checks_framing() const override { return true; }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view schema) const override {
    return unframing(checked_data,
                     make_message_decoder(kTensorFlowExample, schema, Decoder::Basis::sample));
  }
  [[nodiscard]] std::unique_ptr<Decoder> raw_decoder() const override {
    return unframing(checked_data, make_bytes_decoder());
  }

 private:
  SidecarIndexes indexes_;
};

}  // namespace
}  // namespace forebay::tfrecord

namespace forebay {

extern const FormatType kTfRecordFormat{
    .name = "tfrecord",
    .matches =
        [](std::string_view head) {
          return head.size() >= tfrecord::kFrontBytes &&
                 tfrecord::ends_with_crc(as_bytes(head).first(tfrecord::kFrontBytes));
        },
    .evidence = FormatType::Evidence::checksum,
    .open = [](const DataFiles& data, const OpenContext& /*context*/) -> std::unique_ptr<Format> {
      return std::make_unique<tfrecord::TfRecord>(data.files, data.originals);
    }};

}  // namespace forebay
