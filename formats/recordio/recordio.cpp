#include <fmt/core.h>

#include <numeric>

#include "base/option_table.hpp"
#include "formats/fields/image_header.hpp"
#include "formats/format_type.hpp"
#include "formats/recordio/framing.hpp"
#include "formats/recordio/idx.hpp"
#include "formats/recordio/sagemaker_record.hpp"

namespace forebay {
namespace {

using recordio::Header;
using recordio::ImageHeader;
using recordio::kHeaderBytes;

constexpr const char* kRestore = "restore the file from a copy";

// dmlc's writer splits a record at each aligned magic word, and drops the word. Amazon's ML-IO
// splits anywhere, and drops nothing.
enum class SplitRule { magic, nothing };

// `framed` runs from a record's first header to the end of its last part's data.
Bytes join_parts(Bytes framed, SplitRule rule, std::vector<std::byte>& spare) {
  if (framed.size() < kHeaderBytes) throw BadRecord("it is not as it was indexed", kRestore);
  if (Header::at(framed.data()).kind() == recordio::Kind::whole)
    return framed.subspan(kHeaderBytes);
  spare.clear();
  for (std::uint64_t at = 0; at + kHeaderBytes <= framed.size();) {
    const Header header = Header::at(&framed[at]);
    if (header.length() > framed.size() - at - kHeaderBytes)
      throw BadRecord("its parts are not as they were indexed", kRestore);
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

// Walks the records of one file.
class PartWalk {
 public:
  PartWalk(Scan& scan, Extent file) : scan_(scan), offset_(file.offset), end_(file.end()) {}

  // Calls take(extent, framed) for each record. `framed` is valid only for a record of up to
  // `most_kept_bytes`. During the call, payload_bytes() is the record's size under dmlc's rule.
  template <class Take>
  void run(std::uint64_t most_kept_bytes, Take take) {
    most_kept_bytes_ = most_kept_bytes;
    while (offset_ < end_) {
      const std::uint64_t start = offset_;
      try {
        if (const std::optional<Extent> record = next()) take(*record, framed_);
      } catch (const BadRecord& bad) {
        scan_.reject(start, bad.what());
      }
    }
  }

  [[nodiscard]] std::uint64_t payload_bytes() const { return payload_bytes_; }

 private:
  // Always advances, even if it throws BadRecord.
  std::optional<Extent> next() {
    const std::uint64_t start = offset_;
    joined_.clear();
    payload_bytes_ = 0;
    while (true) {
      if (end_ - offset_ < kHeaderBytes) return cut_short(start, offset_ + kHeaderBytes);
      const Header header = Header::at(scan_.reader().peek(offset_, kHeaderBytes).data());
      const bool is_first = offset_ == start;
      if (header.magic != recordio::kMagic || header.kind() > recordio::Kind::last ||
          header.starts_record() != is_first) {
        find_next_start();
        throw BadRecord(is_first ? "no record starts there" : "one of its parts is missing",
                        kRestore);
      }
      const Extent part{offset_, kHeaderBytes + header.length()};
      if (part.end() > end_) return cut_short(start, part.end());
      payload_bytes_ += header.length() + (is_first ? 0 : sizeof header.magic);
      offset_ = std::min(end_, offset_ + header.part_bytes());
      if (!read_to_next(part, header, part.end() - start)) {
        find_next_start();
        throw BadRecord("no record starts where it ends, so its length or its end is damaged",
                        kRestore);
      }
      if (header.kind() == recordio::Kind::whole || header.kind() == recordio::Kind::last) {
        const Extent record{start, part.end() - start};
        return scan_.is_within_limit(record) ? std::optional(record) : std::nullopt;
      }
    }
  }

  // Whether the part is followed by the end of the file, or by a magic word with at most one wrong
  // byte.
  bool read_to_next(Extent part, Header header, std::uint64_t record_bytes) {
    const std::uint64_t word_bytes = std::min<std::uint64_t>(sizeof header.magic, end_ - offset_);
    const bool keeps = record_bytes <= most_kept_bytes_;
    if (!keeps && word_bytes == 0) return true;
    const std::uint64_t from = keeps ? part.offset : offset_;
    const Bytes read = scan_.read_whole({from, offset_ + word_bytes - from});
    if (keeps) keep(read.first(part.size), header);
    const Bytes magic = std::as_bytes(std::span(&recordio::kMagic, 1));
    const Bytes word = read.last(word_bytes);
    return std::inner_product(word.begin(), word.end(), magic.begin(), 0, std::plus(),
                              std::not_equal_to()) <= 1;
  }

  void keep(Bytes part, Header header) {
    framed_ = part;
    if (header.kind() == recordio::Kind::whole) return;
    joined_.resize(round_up(joined_.size(), 4));
    joined_.insert(joined_.end(), framed_.begin(), framed_.end());
    framed_ = joined_;
  }

  // A damaged length looks the same as a cut, so what follows is searched.
  std::nullopt_t cut_short(std::uint64_t start, std::uint64_t needed_end) {
    scan_.reject_cut(start, needed_end - start, end_ - start);
    offset_ = std::min(end_, offset_ + 4);
    find_next_start();
    return std::nullopt;
  }

  void find_next_start() {
    for (; offset_ + kHeaderBytes <= end_; offset_ += 4) {
      if (Header::at(scan_.reader().peek(offset_, kHeaderBytes).data()).starts_record()) return;
    }
    offset_ = end_;
  }

  Scan& scan_;
  std::uint64_t offset_;
  std::uint64_t end_;
  std::uint64_t most_kept_bytes_ = 0;
  std::vector<std::byte> joined_;
  Bytes framed_;
  std::uint64_t payload_bytes_ = 0;
};

// InsightFace keeps its index among its faces. Each such record has no image, and its two labels
// are a range of other records.
constexpr std::uint64_t kRangeRecordBytes = kHeaderBytes + sizeof(ImageHeader) + 2 * sizeof(float);

bool is_range_record(Bytes framed) {
  return framed.size() == kRangeRecordBytes && load<ImageHeader>(&framed[kHeaderBytes]).labels == 2;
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

// MXNet's records. The scan also checks any .idx files beside `originals`, which are the files
// before decompression.
class RecordIo final : public Format {
 public:
  RecordIo(FileSet files, const FileSet& originals)
      : Format(std::move(files)), originals_(originals), idx_(find_idx_files(originals)) {}

  [[nodiscard]] std::string_view name() const override { return "recordio"; }
  [[nodiscard]] Source::Identity identity() const override {
    Source::Identity identity = source().identity();
    if (idx_) identity.version += idx_->source().identity().version;
    return identity;
  }

  void scan(Scan& scan) const override {
    Findings& findings = scan.findings();
    const Bytes head = scan.reader().peek(0, std::min(kPageBytes, source().size()));
    const bool has_images =
        !reads_as_version_1(scan.options()) && starts_with_images(as_text(head));
    if (has_images) findings.schema = kHasImages;
    for (std::size_t file = 0; file < files().size(); ++file) {
      const Extent whole = files().extent(file);
      std::optional<IdxCheck> check;
      if (idx_ && idx_->extent(file).size > 0)
        check.emplace(*idx_, file, originals_.path(file), scan);
      PartWalk walk(scan, whole);
      walk.run(has_images ? kRangeRecordBytes : 0, [&](Extent record, Bytes framed) {
        if (check) check->add_record(record.offset - whole.offset);
        if (record.size == framed.size() && is_range_record(framed)) {
          ++findings.left_out;
        } else {
          scan.append(record, walk.payload_bytes());
        }
      });
      if (check) check->finish(whole.size);
    }
    if (findings.left_out == 0) return;
    findings.remarks.push_back(fmt::format(
        "{} records have no image, and are left out as InsightFace's index of identities",
        findings.left_out));
  }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view schema) const override {
    return unframing(mxnet_payload, std::make_unique<ImageRecordDecoder>(schema == kHasImages));
  }
  [[nodiscard]] std::unique_ptr<Decoder> raw_decoder() const override {
    return unframing(mxnet_payload, make_bytes_decoder());
  }

 private:
  FileSet originals_;
  std::optional<FileSet> idx_;
};

class RecordIoProtobuf final : public Format {
 public:
  using Format::Format;

  [[nodiscard]] std::string_view name() const override { return "recordio-protobuf"; }

  void scan(Scan& scan) const override {
    MessageSchemaBuilder builder(kSageMakerRecord);
    std::vector<std::byte> spare;
    for (std::size_t file = 0; file < files().size(); ++file) {
      PartWalk(scan, files().extent(file))
          .run(IndexBuilder::kLargestRecordBytes, [&](Extent record, Bytes framed) {
            const Bytes payload = protobuf_payload(framed, spare);
            builder.add(payload);
            scan.append(record, payload.size());
          });
    }
    scan.findings().schema = builder.finish(scan);
  }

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
    if (header.kind() != recordio::Kind::whole && header.kind() != recordio::Kind::last) continue;
    std::vector<std::byte> spare;
    const Bytes framed = as_bytes(start).first(end).subspan(std::exchange(record_start, at));
    if (is_message(kSageMakerRecord, protobuf_payload(framed, spare))) return true;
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
