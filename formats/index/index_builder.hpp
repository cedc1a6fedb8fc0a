#pragma once

#include "formats/index/index.hpp"

namespace forebay {

// Takes records in bounded memory, and writes an index's image.
class IndexBuilder {
 public:
  static constexpr std::uint64_t kLargestRecordBytes = 4 * kGiB - 1;

  explicit IndexBuilder(const Source& source) : source_(source) {}

  // A dataset uses only one of append(), add() and append_rows().
  // Adds the record that is next in both stored order and file order.
  void append(Extent extent, std::uint64_t payload_bytes) {
    extents_.push_back(PackedExtent::of(extent));
    count(extent.size, payload_bytes, 1);
  }
  // Adds records in any order. Ids follow the ordinals, which must differ and may have gaps.
  void add(std::uint64_t ordinal, Extent extent, std::uint64_t payload_bytes);
  // Adds `rows` records that lie end to end. All of a dataset's rows have one size, above 0.
  void append_rows(Extent first, std::uint64_t rows);

  struct Totals {
    std::uint64_t records = 0;
    std::uint64_t payload_bytes = 0;
    std::uint64_t stored_bytes = 0;
    std::uint64_t largest_record_bytes = 0;
  };
  [[nodiscard]] const Totals& totals() const { return totals_; }
  // Forgets the records that append() has taken since it had these totals.
  void roll_back(const Totals& earlier) {
    totals_ = earlier;
    extents_.shrink_to(earlier.records);
  }
  [[nodiscard]] std::uint64_t records() const { return totals_.records; }
  // For records that came through add(), call it only after seal().
  [[nodiscard]] Extent extent_at(std::uint64_t position) const {
    if (runs_.size() > 0)
      return Index::row_in(runs_.items(), position, totals_.largest_record_bytes);
    return extents_.items()[position].unpack();
  }

  // Call after the last record; there must be at least one. Throws DataError if records overlap.
  void seal();

  // The rest is for a sealed builder.
  // The extents of the records with the first and the last id.
  [[nodiscard]] const std::array<Extent, 2>& ends() const { return ends_; }
  [[nodiscard]] std::uint64_t image_bytes(std::string_view attachment) const;
  void write(
      std::span<std::byte> image, std::uint64_t key, std::string_view attachment,
      const Index::DropPages& drop_pages = [] {}) const;

 private:
  struct PackedExtent {
    static PackedExtent of(Extent extent) {
      return {std::bit_cast<std::array<std::uint32_t, 2>>(extent.offset),
              static_cast<std::uint32_t>(extent.size)};
    }
    [[nodiscard]] Extent unpack() const { return {std::bit_cast<std::uint64_t>(offset), size}; }

    std::array<std::uint32_t, 2> offset;
    std::uint32_t size;
  };
  struct Unsorted {
    std::uint64_t id;  // The ordinal, until sealed.
    Extent extent;
  };

  void count(std::uint64_t stored_bytes, std::uint64_t payload_bytes, std::uint64_t records) {
    totals_.records += records;
    totals_.stored_bytes += stored_bytes * records;
    totals_.payload_bytes += payload_bytes * records;
    totals_.largest_record_bytes = std::max(totals_.largest_record_bytes, stored_bytes);
  }
  void sort_records();
  [[nodiscard]] Index::Header header(std::uint64_t key, std::string_view attachment) const;

  const Source& source_;
  ScratchArray<PackedExtent> extents_;  // By position.
  ScratchArray<Unsorted> unsorted_;     // Likewise, once sealed.
  ScratchArray<Index::Run> runs_;
  Totals totals_;
  std::array<Extent, 2> ends_{};
  bool in_file_order_ = true;
};

}  // namespace forebay
