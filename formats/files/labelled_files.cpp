#include "formats/files/labelled_files.hpp"

#include <fmt/core.h>

#include "formats/fields/names.hpp"

namespace forebay {
namespace {

// The file after the last sidecar of the sample that starts at `file`.
std::size_t end_of_sample(const LabelledFiles& labelled, std::size_t file) {
  const std::span<const LabelledFiles::Entry> entries = labelled.entries.items();
  while (++file < entries.size() && entries[file].part > 0) continue;
  return file;
}

// A record's extent has its sidecars too, each from the start of a page.
Bytes part_of(StoredRecord record, Extent file) {
  if (file.size == 0) return {};
  if (file.end() > record.offset + record.bytes.size() || file.offset < record.offset)
    throw BadRecord("it is not as it was indexed", "remove the index with `forebay cache clear`");
  return record.bytes.subspan(file.offset - record.offset, file.size);
}

// Delivers "data", then "label" and the sidecars if there are any.
class FileDecoder final : public Decoder {
 public:
  FileDecoder(const FileSet& files, const LabelledFiles& labelled)
      : Decoder("labelled-file", fields_of(labelled)), files_(files), labelled_(labelled) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    const std::size_t file = files_.file_at(record.offset);
    const Bytes data = part_of(record, files_.extent(file));
    const std::span<const LabelledFiles::Entry> entries = labelled_.entries.items();
    thread_local std::vector<Bytes> sidecars;
    sidecars.assign(labelled_.sidecars.size(), {});
    std::optional<std::int64_t> number;
    std::uint64_t payload_bytes = data.size();
    for (std::size_t next = file + 1, end = end_of_sample(labelled_, file); next < end; ++next) {
      const std::size_t place = entries[next].part - 1;
      sidecars[place] = part_of(record, files_.extent(next));
      payload_bytes += sidecars[place].size();
      if (labelled_.sidecars[place].name == kClassSidecar) number = class_in(sidecars[place]);
    }

    std::size_t field = 0;
    out.add_flat(field++, ElementType::uint8, data);
    if (labelled_.labels.width > 0) add_label(field++, entries[file].ordinal, out);
    for (std::size_t place = 0; place < sidecars.size(); ++place) {
      const bool is_class = labelled_.sidecars[place].name == kClassSidecar;
      is_class&& number ? out.add_integer(field++, *number)
                        : out.add_flat(field++, is_class ? ElementType::int64 : ElementType::uint8,
                                       sidecars[place]);
    }
    return payload_bytes;
  }

 private:
  static std::vector<FieldSpec> fields_of(const LabelledFiles& labelled) {
    std::vector<FieldSpec> fields{{"data", 0, 1}};
    const LabelledFiles::Labels& labels = labelled.labels;
    if (labels.width > 0) fields.push_back({"label", labels.width * size_of(labels.type)});
    fields.insert(fields.end(), labelled.sidecars.begin(), labelled.sidecars.end());
    return fields;
  }

  static std::int64_t class_in(Bytes sidecar) {
    if (const auto number = integer_in<std::int64_t>(trimmed(as_text(sidecar)))) return *number;
    throw BadRecord(
        fmt::format("its .cls is {}, which is no whole number", quote(as_text(sidecar))),
        "correct it, name the field in `ignore`");
  }

  void add_label(std::size_t field, std::uint64_t ordinal, FieldWriter& out) const {
    const LabelledFiles::Labels& labels = labelled_.labels;
    const Bytes all = labels.type == ElementType::int64 ? std::as_bytes(labels.wholes.items())
                                                        : std::as_bytes(labels.reals.items());
    const std::size_t size = labels.width * size_of(labels.type);
    const Bytes label = all.subspan(ordinal * size, size);
    labels.width == 1 ? out.add_copy(field, labels.type, {}, label)
                      : out.add_flat(field, labels.type, label);
  }

  const FileSet& files_;
  const LabelledFiles& labelled_;
};

// The sample's own file, without its sidecars.
class RawFileDecoder final : public Decoder {
 public:
  explicit RawFileDecoder(const FileSet& files) : Decoder(*make_bytes_decoder()), files_(files) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    const Bytes data = part_of(record, files_.extent(files_.file_at(record.offset)));
    out.add_flat(0, ElementType::uint8, data);
    return data.size();
  }

 private:
  const FileSet& files_;
};

class FileFormat final : public Format {
 public:
  FileFormat(FileSet files, LabelledFiles labelled)
      : Format(std::move(files)), labelled_(std::move(labelled)) {}

  [[nodiscard]] std::string_view name() const override { return labelled_.format; }
  [[nodiscard]] Source::Identity identity() const override {
    const Source::Identity files = source().identity();
    return {files.location + '\0' + labelled_.identity.location,
            files.version + '\0' + labelled_.identity.version};
  }

  void scan(Scan& scan) const override {
    const Findings& listed = labelled_.findings;
    scan.findings() = listed;
    scan.findings().skipped = 0;
    scan.findings().first_skipped.clear();
    if (listed.skipped > 0) scan.reject(listed.first_skipped, listed.skipped);
    for (std::size_t file = 0, end = 0; file < files().size(); file = end) {
      end = end_of_sample(labelled_, file);
      Extent extent = files().extent(file);
      const std::uint64_t ordinal = labelled_.entries.items()[file].ordinal;
      if (extent.size == 0) {
        scan.reject(fmt::format(
            "{}: record {} at offset 0: the file is empty, or a link that leads nowhere; remove it",
            files().path(file), ordinal));
        continue;
      }
      std::uint64_t payload_bytes = 0;
      for (std::size_t part = file; part < end; ++part) {
        if (files().extent(part).size > 0) extent.size = files().extent(part).end() - extent.offset;
        payload_bytes += files().extent(part).size;
      }
      scan.add(ordinal, extent, payload_bytes);
    }
  }

  [[nodiscard]] std::optional<std::int64_t> listed_label(std::uint64_t offset) const override {
    const LabelledFiles::Labels& labels = labelled_.labels;
    if (labels.width != 1 || labels.type != ElementType::int64) return std::nullopt;
    return labels.wholes.items()[labelled_.entries.items()[files().file_at(offset)].ordinal];
  }

  [[nodiscard]] bool has_columns() const override { return labelled_.format == "list"; }
  [[nodiscard]] bool is_padded() const override { return true; }
  [[nodiscard]] bool has_names() const override { return true; }
  [[nodiscard]] std::string name_of(StoredRecord record) const override {
    const std::string_view name = files().relative_name(files().file_at(record.offset));
    return std::string(name.empty() ? base_name(files().root()) : name);
  }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view /*schema*/) const override {
    if (labelled_.labels.width == 0 && labelled_.sidecars.empty()) return nullptr;
    return std::make_unique<FileDecoder>(files(), labelled_);
  }
  [[nodiscard]] std::unique_ptr<Decoder> raw_decoder() const override {
    return std::make_unique<RawFileDecoder>(files());
  }

 private:
  LabelledFiles labelled_;
};

}  // namespace

std::unique_ptr<Format> make_file_format(FileSet files, LabelledFiles labelled) {
  return std::make_unique<FileFormat>(std::move(files), std::move(labelled));
}

}  // namespace forebay
