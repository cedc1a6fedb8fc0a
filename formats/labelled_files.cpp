#include "formats/labelled_files.hpp"

#include <fmt/core.h>

namespace forebay {
namespace {

class FileDecoder final : public Decoder {
 public:
  FileDecoder(const FileSet& files, std::span<const LabelledFiles::Entry> entries)
      : Decoder("labelled-file", {{"data", 0, 1}, {"label", sizeof(std::int64_t)}}),
        files_(files),
        entries_(entries) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    out.add_flat(0, ElementType::uint8, record.bytes);
    out.add_integer(1, entries_[files_.file_at(record.offset)].label);
    return record.bytes.size();
  }

 private:
  const FileSet& files_;
  std::span<const LabelledFiles::Entry> entries_;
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
    scan.findings().details = listed.details;
    scan.findings().remarks = listed.remarks;
    if (listed.skipped > 0) scan.reject(listed.first_skipped, listed.skipped);
    for (std::size_t file = 0; file < files().size(); ++file) {
      const Extent extent = files().extent(file);
      const std::uint64_t rank = labelled_.entries.items()[file].rank;
      if (extent.size > 0) {
        scan.add(rank, extent);
        continue;
      }
      scan.reject(fmt::format(
          "{}: record {} at offset 0: the file is empty, or a link that leads nowhere; remove it",
          printable(files().path(file)), rank));
    }
  }

  [[nodiscard]] std::optional<std::int64_t> listed_label(std::uint64_t offset) const override {
    return labelled_.entries.items()[files().file_at(offset)].label;
  }

  [[nodiscard]] std::span<const std::string> class_names() const override {
    return labelled_.class_names;
  }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view /*schema*/) const override {
    if (!labelled_.has_labels) return nullptr;
    return std::make_unique<FileDecoder>(files(), labelled_.entries.items());
  }

 private:
  LabelledFiles labelled_;
};

}  // namespace

std::unique_ptr<Format> make_file_format(FileSet files, LabelledFiles labelled) {
  return std::make_unique<FileFormat>(std::move(files), std::move(labelled));
}

}  // namespace forebay
