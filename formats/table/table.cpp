#include <fmt/format.h>

#include "formats/fields/label.hpp"
#include "formats/fields/row.hpp"
#include "formats/format_type.hpp"
#include "formats/table/frames.hpp"
#include "formats/tokens/token_fields.hpp"
#include "io/derived_source.hpp"

namespace forebay::table {
namespace {

// The address space in which rows have their extents. It has no bytes.
class RowSpace final : public DerivedSource {
 public:
  RowSpace(const FileSet& files, const TableFrames& frames)
      : DerivedSource(files.shared_source(), frames.records() * frames.record_bytes()),
        frames_(frames.frames()) {}

  [[nodiscard]] std::span<const Frame> frames() const override { return frames_; }
  [[nodiscard]] std::unique_ptr<Reader> open_reader() const override {
    throw std::logic_error("a table's rows are made by its FrameDecoder");
  }

 private:
  std::span<const Frame> frames_;
};

class FieldDecoder final : public Decoder {
 public:
  FieldDecoder(std::vector<FieldSpec> fields, bool has_tokens)
      : Decoder("columns", std::move(fields)), has_tokens_(has_tokens) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    return read_row(record.bytes, fields().size(),
                    [&](std::size_t field, ElementType type, Shape shape, Bytes value) {
                      has_tokens_&& field == 0 ? add_tokens(type, value, out)
                                               : out.add_copy(field, type, shape, value);
                    });
  }

 private:
  bool has_tokens_;
};

// The fields' values, back to back.
class RawRowDecoder final : public Decoder {
 public:
  RawRowDecoder() : Decoder(*make_bytes_decoder()) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    constexpr std::size_t kAnyFields = ~std::size_t{0};
    const std::uint64_t size = read_row(record.bytes, kAnyFields, [](auto... /*field*/) {});
    std::byte* next =
        out.add(0, ElementType::uint8, std::array{static_cast<std::int64_t>(size)}, size);
    return read_row(record.bytes, kAnyFields,
                    [&](std::size_t /*field*/, ElementType /*type*/, Shape /*shape*/, Bytes value) {
                      next = copy_bytes(value, next);
                    });
  }
};

// Parquet, or Arrow. Only the columns that the options call for are read.
class Table final : public Format {
 public:
  Table(Container container, const FileSet& all, const OpenContext& context)
      : Format(all),
        container_(container),
        has_tokens_(context.options.sequence_length.has_value()),
        frames_(container, files(), Catalog::of(container, all, context), context.options),
        space_(files(), frames_) {}

  [[nodiscard]] std::string_view name() const override {
    return container_ == Container::parquet ? "parquet" : "arrow";
  }
  [[nodiscard]] const Source& source() const override { return space_; }
  [[nodiscard]] const FrameDecoder* frame_decoder() const override { return &frames_; }
  [[nodiscard]] Place place_of(std::uint64_t offset) const override {
    return frames_.place_of(offset);
  }
  [[nodiscard]] std::vector<Part> parts() const override { return {}; }
  [[nodiscard]] bool applies_ignore() const override { return true; }
  [[nodiscard]] bool states_classes() const override { return true; }
  [[nodiscard]] Source::Identity identity() const override {
    Source::Identity identity = source().identity();
    for (const FieldSpec& field : frames_.fields()) identity.location += '\0' + field.name;
    return identity;
  }

  [[nodiscard]] std::uint64_t tokens() const override { return frames_.tokens(); }
  [[nodiscard]] Extent tokens_of(Extent record) const override { return frames_.tokens_of(record); }

  void scan(Scan& scan) const override {
    const Catalog& catalog = frames_.catalog();
    Findings& findings = scan.findings();
    for (const std::string& trouble : catalog.bad_files) scan.reject(trouble);
    scan.append_rows({0, frames_.record_bytes()}, frames_.records());
    findings.schema = fmt::format("{:x}", frames_.digest());
    findings.warnings = catalog.warnings;
    findings.details.push_back({"row groups", std::to_string(catalog.groups.size())});
    if (has_tokens_ && !catalog.groups.empty())
      report_unused_tokens(
          tokens() - frames_.records() * scan.options().sequence_length.value_or(0), "row group",
          scan);
    const std::optional<std::size_t> label = find_label(frames_.fields(), scan.options());
    for (const Catalog::Column& column : catalog.columns) {
      if (label && column.type.name == frames_.fields()[*label].name)
        findings.classes = column.classes;
    }
  }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view /*schema*/) const override {
    return std::make_unique<FieldDecoder>(frames_.fields(), has_tokens_);
  }
  [[nodiscard]] std::unique_ptr<Decoder> raw_decoder() const override {
    return std::make_unique<RawRowDecoder>();
  }

 private:
  Container container_;
  bool has_tokens_;
  TableFrames frames_;
  RowSpace space_;
};

template <Container kContainer>
std::unique_ptr<Format> open_table(const DataFiles& data, const OpenContext& context) {
  return std::make_unique<Table>(kContainer, data.files, context);
}

// A stream starts with a marker, and the length of a header that is padded to eight bytes.
bool looks_like_arrow(std::string_view head) {
  if (head.starts_with("ARROW1")) return true;
  if (head.size() < 16 || !head.starts_with("\xFF\xFF\xFF\xFF")) return false;
  const auto length = load<std::uint32_t>(&head[4]);
  return length % 8 == 0 && length < 256 * kMiB && load<std::uint32_t>(&head[8]) < length;
}

}  // namespace
}  // namespace forebay::table

namespace forebay {

extern const FormatType kParquetFormat{
    .name = "parquet",
    .matches = [](std::string_view head) { return head.starts_with("PAR1"); },
    .open = table::open_table<table::Container::parquet>,
    .description = "a Parquet file",
    .has_tokens = true,
    .first_state_version = 2};

extern const FormatType kArrowFormat{.name = "arrow",
                                     .matches = table::looks_like_arrow,
                                     .open = table::open_table<table::Container::ipc>,
                                     .description = "an Arrow file",
                                     .has_tokens = true,
                                     .first_state_version = 2};

}  // namespace forebay
