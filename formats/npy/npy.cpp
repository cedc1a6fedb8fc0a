#include <fmt/core.h>

#include <set>

#include "base/checksum.hpp"
#include "forebay/error.hpp"
#include "formats/format_type.hpp"
#include "formats/npy/array.hpp"
#include "formats/npy/side_by_side.hpp"

namespace forebay::npy {
namespace {

class RowDecoder final : public Decoder {
 public:
  explicit RowDecoder(std::span<const Leaf> leaves)
      : Decoder("array", fields_of(leaves)), leaves_(leaves) {
    for (const Leaf& leaf : leaves)
      row_bytes_ = std::max(row_bytes_, leaf.offset + leaf.size_bytes);
    if (!std::ranges::all_of(leaves, &Leaf::is_as_stored)) return;
    for (const Leaf& leaf : leaves)
      slices_.push_back({leaf.type, leaf.shape, leaf.offset, leaf.size_bytes});
  }

  [[nodiscard]] std::span<const Slice> slices() const override { return slices_; }

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    if (record.bytes.size() < row_bytes_)
      throw BadRecord("it is not as it was indexed", "remove the index with `forebay cache clear`");
    for (std::size_t field = 0; field < leaves_.size(); ++field) {
      const Leaf& leaf = leaves_[field];
      leaf.copy(record.bytes.data(), out.add(field, leaf.type, leaf.shape, leaf.size_bytes));
    }
    return record.bytes.size();
  }

 private:
  static std::vector<FieldSpec> fields_of(std::span<const Leaf> leaves) {
    std::vector<FieldSpec> fields;
    for (const Leaf& leaf : leaves)
      fields.push_back({.name = leaf.name,
                        .bytes_per_record = leaf.size_bytes,
                        .is_scalar = leaf.shape.empty(),
                        .is_text = leaf.is_text && leaf.shape.size() == 1});
    return fields;
  }

  std::span<const Leaf> leaves_;
  std::uint64_t row_bytes_ = 0;  // As far as the leaves reach.
  std::vector<Slice> slices_;
};

// Records are rows. Files whose names differ only in their digits follow each other; other files
// lie side by side, as fields.
class Npy final : public Format {
 public:
  Npy(FileSet files, std::vector<Array> arrays, const Options& options)
      : Format(std::move(files)),
        arrays_(std::move(arrays)),
        series_(group_into_series(this->files(), arrays_)) {
    std::vector<RowTable> tables;
    for (const Series& series : series_) {
      add_leaves(series);
      tables.push_back(table_of(series));
      row_bytes_ += tables.back().row_bytes;
    }
    if (tables.size() > 1)
      joined_ = side_by_side(this->files().shared_source(), tables, series_[0].rows,
                             options.dram.bytes / 64);
  }

  [[nodiscard]] std::string_view name() const override { return "npy"; }
  [[nodiscard]] const Source& source() const override {
    return joined_ ? *joined_ : files().source();
  }
  [[nodiscard]] const Producer* producer() const override { return joined_.get(); }
  [[nodiscard]] Place place_of(std::uint64_t offset) const override {
    return joined_ ? Place{files().name(), offset} : files().place_of(offset);
  }

  // Joined rows are in parts if all arrays have their shards alike.
  [[nodiscard]] std::vector<Part> parts() const override {
    if (!joined_) return Format::parts();
    const std::size_t shards = series_[0].files.size();
    std::vector<Part> all;
    for (std::size_t shard = 0, end = 0; shard < shards; ++shard) {
      const std::uint64_t start =
          std::exchange(end, end + arrays_[series_[0].files[shard]].rows() * row_bytes_);
      std::vector keys{start % kPageBytes + 1};
      for (const Series& series : series_)
        keys.push_back(series.files.size() == shards ? files().key(series.files[shard]) : 0);
      const Extent pages{round_up(start), left_after(round_down(end), round_up(start))};
      if (shards > 1 && pages.size > 0 && std::ranges::count(keys, 0) == 0)
        all.push_back({checksum(std::as_bytes(std::span(keys))), pages});
    }
    return all;
  }

  void scan(Scan& scan) const override {
    // The ranges of rows that are missing from some file. An empty range marks the end.
    std::set<std::pair<std::uint64_t, std::uint64_t>> gaps{{series_[0].rows, series_[0].rows}};
    for (const Series& series : series_) {
      std::uint64_t row = 0;
      for (const std::size_t file : series.files) {
        const std::uint64_t first = std::exchange(row, row + arrays_[file].rows());
        if (const std::uint64_t whole = check_size(file, first, scan); first + whole < row)
          gaps.emplace(first + whole, row);
      }
    }
    if (joined_) {
      std::uint64_t next = 0;
      for (const auto& [first, end] : gaps) {
        scan.append_rows({next * row_bytes_, row_bytes_}, left_after(first, next));
        next = std::max(next, end);
      }
      scan.findings().details.push_back({"arrays", fmt::format("{} side by side", series_.size())});
    } else {
      for (const RowTable::Stretch& stretch : table_of(series_[0]).stretches)
        scan.append_rows({stretch.extent.offset, row_bytes_}, stretch.extent.size / row_bytes_);
    }
    const Leaf& leaf = leaves_[0];
    if (series_[0].files.size() > 1 && leaf.type == ElementType::uint8 && leaf.shape.size() == 2 &&
        leaf.shape[1] == 3 && scan.options().format.empty()) {
      scan.findings().doubts.push_back(fmt::format(
          "{}: each file looks like one image, and would be read as a record for each row of "
          "pixels; stack them into one array, or set `format` to npy if that is right",
          files().name()));
    }
    if (gaps.size() > 1) scan.findings().skipped = series_[0].rows - scan.records();
  }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view /*schema*/) const override {
    return std::make_unique<RowDecoder>(leaves_);
  }

 private:
  void add_leaves(const Series& series) {
    for (Leaf leaf : arrays_[series.files[0]].leaves) {
      if (series_.size() > 1) leaf.name = series.name + (leaf.name.empty() ? "" : ".") + leaf.name;
      if (leaf.name.empty()) leaf.name = "data";
      if (std::ranges::count(leaves_, leaf.name, &Leaf::name) > 0) {
        throw DataError(
            fmt::format("{}: two fields would be named {}; rename one, or name fewer files",
                        files().path(series.files[0]), quote(leaf.name)));
      }
      leaf.offset += row_bytes_;
      leaves_.push_back(std::move(leaf));
    }
  }

  [[nodiscard]] std::uint64_t whole_rows(std::size_t file) const {
    const Array& array = arrays_[file];
    return std::min(array.rows(),
                    (files().extent(file).size - array.header.size()) / array.row_bytes);
  }

  [[nodiscard]] RowTable table_of(const Series& series) const {
    RowTable table{arrays_[series.files[0]].row_bytes, {}};
    std::uint64_t row = 0;
    for (const std::size_t file : series.files) {
      table.stretches.push_back({row,
                                 {files().extent(file).offset + arrays_[file].header.size(),
                                  whole_rows(file) * table.row_bytes}});
      row += arrays_[file].rows();
    }
    return table;
  }

  // Returns how many of its rows are whole.
  std::uint64_t check_size(std::size_t file, std::uint64_t first_row, Scan& scan) const {
    const Array& array = arrays_[file];
    const std::uint64_t whole = whole_rows(file);
    const std::uint64_t end = array.header.size() + whole * array.row_bytes;
    if (whole < array.rows()) {
      scan.reject(
          fmt::format("{}: record {} at offset {}: the file is cut short, with {} of its {} "
                      "rows; copy the file again",
                      files().path(file), first_row + whole, end, whole, array.rows()));
    } else if (end < files().extent(file).size && scan.findings().remarks.empty()) {
      const std::string path = files().path(file);
      scan.findings().remarks.push_back(
          fmt::format("{} has {} bytes after its array, which are not read", path,
                      files().extent(file).size - end));
      if (looks_like_npy(files().read(file, end, kPageBytes))) {
        scan.findings().doubts.push_back(fmt::format(
            "{}: another array starts at offset {}, and only the first would be read; save each to "
            "a file of its own",
            path, end));
      }
    }
    return whole;
  }

  std::vector<Array> arrays_;  // By file.
  std::vector<Series> series_;
  std::vector<Leaf> leaves_;  // Of a joined row.
  std::uint64_t row_bytes_ = 0;
  std::unique_ptr<SideBySide> joined_;  // Null for one series.
};

std::unique_ptr<Format> open_npy(const DataFiles& data, const OpenContext& context) {
  FileSet files = data.files;
  std::vector<Array> arrays;
  files.read_heads([&](std::size_t file, std::string_view head) {
    arrays.push_back(Array::read(files, file, head));
    context.notes.progress("reading headers", file + 1, files.size());
  });
  if (std::ranges::any_of(arrays, &Array::is_strided)) files = in_c_order(files, arrays, context);
  return std::make_unique<Npy>(std::move(files), std::move(arrays), context.options);
}

}  // namespace
}  // namespace forebay::npy

namespace forebay {

extern const FormatType kNpyFormat{
    .name = "npy", .matches = npy::looks_like_npy, .open = npy::open_npy, .sample_noun = "array"};

}  // namespace forebay
