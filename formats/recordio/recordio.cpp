#include <fmt/core.h>

#include "base/options/table.hpp"
#include "formats/fields/image_header.hpp"
#include "formats/format_type.hpp"
#include "formats/recordio/idx.hpp"
#include "formats/recordio/part_walk.hpp"
#include "formats/recordio/sagemaker_record.hpp"
#include "formats/sidecar_indexes.hpp"

namespace forebay {
namespace {

using recordio::Header;
using recordio::ImageHeader;
using recordio::is_range_record;
using recordio::kHeaderBytes;
using recordio::kRangeRecordBytes;
using recordio::PartWalk;

// dmlc's writer splits a record at each aligned magic word, and drops the word. Amazon's ML-IO
// splits anywhere, and drops nothing.
enum class SplitRule { magic, nothing };

// The part at `at` of a record. An index that was not made by a scan is checked only here.
Header header_in(Bytes framed, std::uint64_t at) {
  const Header header = at + kHeaderBytes <= framed.size() ? Header::at(&framed[at]) : Header{};
  const bool is_last = at + header.part_bytes() >= framed.size();
  if (header.magic == recordio::kMagic && header.starts_record() == (at == 0) &&
      header.ends_record() == is_last && header.length() <= framed.size() - at - kHeaderBytes)
    return header;
  throw BadRecord("its headers are not as they were indexed",
                  "restore the file from a copy, remove a stale .idx or `index`");
}

// `framed` runs from a record's first header to the end of its last part, padded or not.
Bytes join_parts(Bytes framed, SplitRule rule, std::vector<std::byte>& spare) {
  if (const Header first = header_in(framed, 0); first.ends_record())
    return framed.subspan(kHeaderBytes, first.length());
  spare.clear();
  for (std::uint64_t at = 0; at < framed.size();) {
    const Header header = header_in(framed, at);
    const Bytes magic =
        framed.subspan(at, at > 0 && rule == SplitRule::magic ? sizeof header.magic : 0);
    for (const Bytes piece : {magic, framed.subspan(at + kHeaderBytes, header.length())})
      spare.insert(spare.end(), piece.begin(), piece.end());
    at += header.part_bytes();
  }
  return spare;
}

Bytes mxnet_payload(Bytes framed, std::vector<std::byte>& spare) {
  return join_parts(framed, SplitRule::magic, spare);
}

// The file does not state its SplitRule, but a message parses under only one of them.
Bytes protobuf_payload(Bytes framed, std::vector<std::byte>& spare) {
  const Bytes joined = join_parts(framed, SplitRule::magic, spare);
  if (joined.data() != spare.data() || is_message(kSageMakerRecord, joined)) return joined;
  return join_parts(framed, SplitRule::nothing, spare);
}

// `head` is the start of a file.
bool starts_with_images(std::string_view head) {
  if (is_range_record(as_bytes(head.substr(0, kRangeRecordBytes))) &&
      Header::at(head.data()).part_bytes() == kRangeRecordBytes)
    head.remove_prefix(kRangeRecordBytes);
  if (head.size() < kHeaderBytes + sizeof(ImageHeader)) return false;
  const std::uint64_t labels = load<ImageHeader>(&head[kHeaderBytes]).labels;
  const std::uint64_t start = kHeaderBytes + sizeof(ImageHeader) + labels * sizeof(float);
  return start < head.size() && looks_like_image(head.substr(start));
}

// The schema of a dataset in which every record must have an image.
constexpr std::string_view kHasImages = "images";

class ImageRecordDecoder final : public Decoder {
 public:
  explicit ImageRecordDecoder(bool needs_image)
      : Decoder("mxnet-image",
                {{"data", 0, 1}, {"label", sizeof(float)}, {"id", sizeof(std::int64_t)}},
                Basis::sample),
        needs_image_(needs_image) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    const Bytes rest = record.bytes.subspan(std::min(sizeof(ImageHeader), record.bytes.size()));
    const bool has_room = record.bytes.size() >= sizeof(ImageHeader);
    const auto header = has_room ? load<ImageHeader>(record.bytes.data()) : ImageHeader{};
    if (!has_room || header.labels > rest.size() / sizeof(float)) {
      throw BadRecord("it has no IRHeader, as the records sampled had",
                      "mend it, set `raw` to get every record's stored bytes");
    }
    const Bytes labels = rest.first(header.labels * sizeof(float));
    if (needs_image_ && labels.size() == rest.size())
      throw IncompleteRecord("it lacks its image", "write it again");
    out.add_flat(0, ElementType::uint8, rest.subspan(labels.size()));
    labels.empty()
        ? out.add_copy(1, ElementType::float32, {}, std::as_bytes(std::span(&header.label, 1)))
        : out.add_flat(1, ElementType::float32, labels);
    out.add_integer(2, static_cast<std::int64_t>(header.id));
    return record.bytes.size();
  }

 private:
  bool needs_image_;
};

class RecordIoScan final : public ShardScan {
 public:
  // `originals` are the files before decompression. They and `idx` must outlive it.
  RecordIoScan(const FileSet& originals, const SidecarIndexes& idx, bool has_images)
      : originals_(originals), idx_(idx), has_images_(has_images) {}

  [[nodiscard]] std::unique_ptr<ShardScan> fresh() const override {
    return std::make_unique<RecordIoScan>(originals_, idx_, has_images_);
  }
  [[nodiscard]] Inputs inputs(std::size_t file) const override {
    Inputs inputs = idx_.inputs(file);
    if (has_images_) inputs.settings += kHasImages;
    return inputs;
  }
  [[nodiscard]] std::uint64_t skipped_bytes(Bytes head) const override {
    Header header{};
    for (std::uint64_t at = 0; at + kHeaderBytes <= head.size(); at += header.part_bytes())
      header = Header::at(&head[at]);
    return header.length();
  }

  void take_file(std::size_t file, Scan& scan) override {
    const Extent whole = scan.format().files().extent(file);
    std::optional<Idx> idx;
    if (idx_.has(file)) idx.emplace(idx_.files(), file, originals_.path(file), scan);
    if (idx && idx->stand_in_for_scan(whole, has_images_, left_out_)) return;
    PartWalk walk(scan, whole);
    walk.run(has_images_ ? kRangeRecordBytes : 0, [&](Extent record, Bytes framed) {
      if (idx) idx->add_record(record.offset - whole.offset);
      if (record.size == framed.size() && is_range_record(framed)) {
        ++left_out_;
        return;
      }
      // With its padding, as an .idx would give it.
      if (!reads_as_version_1(scan.options()))
        record.size = std::min(round_up(record.size, 4), whole.end() - record.offset);
      scan.append(record, walk.payload_bytes());
    });
    if (!idx) return;
    const std::string unlisted = idx->finish(whole.size);
    if (unlisted_.empty()) unlisted_ = unlisted;
  }

  void transfer(Archive& archive) override { archive(left_out_, unlisted_); }
  [[nodiscard]] bool absorb(const ShardScan& other) override {
    const auto& next = dynamic_cast<const RecordIoScan&>(other);
    left_out_ += next.left_out_;
    if (unlisted_.empty()) unlisted_ = next.unlisted_;
    return true;
  }

  void finish(Scan& scan) override {
    Findings& findings = scan.findings();
    if (has_images_) findings.schema = kHasImages;
    // MXNet reads only the listed records, and people make splits that way.
    if (!unlisted_.empty() && scan.options().format.empty()) {
      findings.doubts.push_back(
          unlisted_ +
          "; write the wanted records to a file of their own, or set `format` "
          "to recordio to read all");
    } else if (!unlisted_.empty()) {
      findings.remarks.push_back(unlisted_ + "; so they are read all the same");
    }
    findings.left_out = left_out_;
    if (left_out_ == 0) return;
    findings.remarks.push_back(fmt::format(
        "{} records have no image, and are left out as InsightFace's index of identities",
        left_out_));
  }

 private:
  const FileSet& originals_;
  const SidecarIndexes& idx_;
  bool has_images_;
  std::uint64_t left_out_ = 0;
  std::string unlisted_;  // As Idx::finish(), for the first file that has such records.
};

// MXNet's records. `originals` are the files before decompression, which may have an .idx each.
class RecordIo final : public Format {
 public:
  RecordIo(FileSet files, const FileSet& originals)
      : Format(std::move(files)), originals_(originals), idx_(originals, {idx_beside}) {}

  [[nodiscard]] std::string_view name() const override { return "recordio"; }
  [[nodiscard]] Source::Identity identity() const override {
    return idx_.added_to(source().identity());
  }

  [[nodiscard]] std::unique_ptr<ShardScan> start_shard_scan(Scan& scan) const override {
    const bool has_images = !reads_as_version_1(scan.options()) &&
                            starts_with_images(files().read(files().file_at(0), 0, kPageBytes));
    return std::make_unique<RecordIoScan>(originals_, idx_, has_images);
  }
  [[nodiscard]] bool checks_framing() const override { return true; }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view schema) const override {
    return unframing(mxnet_payload, std::make_unique<ImageRecordDecoder>(schema == kHasImages));
  }
  [[nodiscard]] std::unique_ptr<Decoder> raw_decoder() const override {
    return unframing(mxnet_payload, make_bytes_decoder());
  }

 private:
  FileSet originals_;
  SidecarIndexes idx_;
};

class ProtobufScan final : public ShardScan {
 public:
  [[nodiscard]] std::unique_ptr<ShardScan> fresh() const override {
    return std::make_unique<ProtobufScan>();
  }

  void take_file(std::size_t file, Scan& scan) override {
    std::vector<std::byte> spare;
    PartWalk(scan, scan.format().files().extent(file))
        .run(IndexBuilder::kLargestRecordBytes, [&](Extent record, Bytes framed) {
          const Bytes payload = protobuf_payload(framed, spare);
          builder_.add(payload);
          scan.append(record, payload.size());
        });
  }

  void transfer(Archive& archive) override { archive(builder_); }
  [[nodiscard]] bool absorb(const ShardScan& next) override {
    return builder_.absorb(dynamic_cast<const ProtobufScan&>(next).builder_);
  }
  void finish(Scan& scan) override { scan.findings().schema = builder_.finish(scan); }

 private:
  MessageSchemaBuilder builder_{kSageMakerRecord};
};

class RecordIoProtobuf final : public Format {
 public:
  using Format::Format;

  [[nodiscard]] std::string_view name() const override { return "recordio-protobuf"; }

  [[nodiscard]] std::unique_ptr<ShardScan> start_shard_scan(Scan& /*scan*/) const override {
    return std::make_unique<ProtobufScan>();
  }
  [[nodiscard]] bool checks_framing() const override { return true; }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view schema) const override {
    return unframing(protobuf_payload,
                     make_message_decoder(kSageMakerRecord, schema, Decoder::Basis::format));
  }
  [[nodiscard]] std::unique_ptr<Decoder> raw_decoder() const override {
    return unframing(protobuf_payload, make_bytes_decoder());
  }
};

bool holds_sagemaker_records(const DataFiles& data, const Options& /*options*/) {
  const FileSet& files = data.files;
  const std::size_t file = data.largest;
  constexpr std::uint64_t kMostBytes = 256 * kMiB;
  std::string start = data.head;
  std::uint64_t record_start = 0;
  int tries = 2;  // The first may be damaged.
  for (std::uint64_t at = 0; tries > 0 && at + kHeaderBytes <= start.size();) {
    const Header header = Header::at(&start[at]);
    const std::uint64_t end = at + kHeaderBytes + header.length();
    if (header.magic != recordio::kMagic || end > std::min(kMostBytes, files.extent(file).size))
      break;
    at += header.part_bytes();
    if (at + kHeaderBytes > start.size())
      start +=
          files.read(file, start.size(), std::max(at + kHeaderBytes - start.size(), start.size()));
    if (!header.ends_record()) continue;
    std::vector<std::byte> spare;
    const Bytes framed = as_bytes(start).first(end).subspan(std::exchange(record_start, at));
    try {
      if (is_message(kSageMakerRecord, protobuf_payload(framed, spare))) return true;
    } catch (const BadRecord&) {
      // The scan reports it.
    }
    --tries;
  }
  return false;
}

}  // namespace

extern const FormatType kRecordIoFormat{
    .name = "recordio",
    .matches =
        [](std::string_view head) {
          return head.size() >= kHeaderBytes && Header::at(head.data()).starts_record();
        },
    .open = [](const DataFiles& data, const OpenContext& /*context*/) -> std::unique_ptr<Format> {
      return std::make_unique<RecordIo>(data.files, data.originals);
    }};

extern const FormatType kRecordIoProtobufFormat{
    .name = "recordio-protobuf",
    .open = [](const DataFiles& data, const OpenContext& /*context*/) -> std::unique_ptr<Format> {
      return std::make_unique<RecordIoProtobuf>(data.files);
    },
    .variant_of = "recordio",
    .is_variant = holds_sagemaker_records};

}  // namespace forebay
