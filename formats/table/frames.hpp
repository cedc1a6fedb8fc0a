#pragma once

#include "formats/index/frame_decoder.hpp"
#include "formats/table/catalog.hpp"

namespace forebay::table {

// Cuts a table into frames, and decodes its rows. Record N has the extent of `record_bytes()` at N
// times that size. A frame is a page of the largest column, where the file has an index of its
// pages, and otherwise a row group.
//
// With a sequence length, the records are rows of so many tokens, cut from each row group's lists.
class TableFrames final : public FrameDecoder {
 public:
  // `files` must outlive it. Throws Error.
  TableFrames(Container container, const FileSet& files, Catalog catalog, const Options& options);

  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  [[nodiscard]] const std::vector<FieldSpec>& fields() const { return fields_; }
  [[nodiscard]] std::span<const Frame> frames() const { return frames_; }
  [[nodiscard]] std::uint64_t records() const { return first_records_.back(); }
  [[nodiscard]] std::uint64_t record_bytes() const { return record_bytes_; }
  // These two are as for a Format.
  [[nodiscard]] std::uint64_t tokens() const { return first_tokens_.back(); }
  [[nodiscard]] Extent tokens_of(Extent record) const;
  // Where the row group of the record at this offset starts.
  [[nodiscard]] Place place_of(std::uint64_t offset) const;
  // Differs between tables, but is the same for a copy of one.
  [[nodiscard]] std::uint64_t digest() const;

  [[nodiscard]] const Source& input() const override { return files_.source(); }
  [[nodiscard]] std::vector<Task> plan(std::span<const Extent> records,
                                       std::string_view only_field) const override;
  [[nodiscard]] Sizes sizes_of(Extent stretch) const override;
  [[nodiscard]] std::uint64_t table_bytes() const override;
  [[nodiscard]] std::uint64_t scratch_bytes() const override;

 private:
  // Rows [first, end) of a row group.
  struct Rows {
    const Catalog::Group* group;
    std::uint64_t first;
    std::uint64_t end;
  };
  // Records of one row group that are decoded together.
  struct Selection {
    Rows rows;
    std::size_t first_record;            // Among those that plan() was given.
    std::vector<std::uint64_t> records;  // Counted within the group.
    std::vector<std::size_t> columns;
  };
  using Readers = std::vector<std::unique_ptr<LeafReader>>;

  [[nodiscard]] std::size_t group_of(std::uint64_t record) const;
  [[nodiscard]] Sizes sizes_of(const Rows& rows) const;
  void list_fields();
  void cut_frames();
  [[nodiscard]] Task task_for(Selection selection) const;
  void decode(const Selection& selection, std::span<const Bytes> inputs, const Emit& emit) const;
  void decode_rows(const Selection& selection, Readers& readers, const Emit& emit) const;
  void decode_tokens(const Selection& selection, LeafReader& reader, const Emit& emit) const;

  const FileSet& files_;
  Catalog catalog_;
  std::uint64_t sequence_length_;  // 0 for none.
  bool has_boundaries_;
  std::vector<std::unique_ptr<TableSchema>> schemas_;
  std::vector<std::uint64_t> first_records_{0};  // By row group, and one more.
  std::vector<std::uint64_t> first_tokens_{0};   // Likewise, with a sequence length.
  std::uint64_t framing_bytes_ = 0;              // Of a record, besides its values.
  std::uint64_t record_bytes_ = 1;
  std::vector<FieldSpec> fields_;
  std::vector<std::size_t> first_fields_;  // By column.
  std::vector<Frame> frames_;
};

}  // namespace forebay::table
