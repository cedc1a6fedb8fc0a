#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "base/ids.hpp"
#include "base/scratch.hpp"
#include "forebay/error.hpp"
#include "io/source.hpp"

namespace forebay {

static_assert(std::endian::native == std::endian::little, "stored formats are little-endian");

// An index's survey or schema does not parse, though its checksum holds. It is then made again.
class MalformedIndex : public DataError {
 public:
  MalformedIndex() : DataError("an index is malformed; remove it with `forebay cache clear`") {}
};

// Where each record lies: a view of an image that IndexBuilder wrote. The image is usually a mapped
// file, so only the parts in use take memory. docs/stored-formats.md has its layout.
class Index {
 public:
  static constexpr std::uint32_t kVersion = 3;

  // Takes the image's pages out of this process, as Mapping::drop_pages() does.
  using DropPages = std::function<void()>;

  // Rows of one size, end to end, need no entry each.
  struct Run {
    std::uint64_t first_id;
    std::uint64_t offset;
  };

  // nullopt if the image is damaged, of another version, or was made for another `key`.
  static std::optional<Index> open(
      std::span<const std::byte> image, std::uint64_t key, DropPages drop_pages = [] {});

  // The attachment of an image that has not been checked; empty if it has none.
  static std::string_view attachment_in(std::span<const std::byte> image);
  // Copies a sound image under another key, and lengthens its attachment by `more`.
  static void copy(std::span<const std::byte> image, std::uint64_t key, std::string_view more,
                   std::span<std::byte> into);

  [[nodiscard]] std::uint64_t records() const { return header_.records; }
  // Of the records without their format's framing; and of their extents, which may include some.
  [[nodiscard]] std::uint64_t payload_bytes() const { return header_.payload_bytes; }
  [[nodiscard]] std::uint64_t stored_bytes() const { return header_.stored_bytes; }
  [[nodiscard]] std::uint64_t largest_record_bytes() const { return header_.largest_record_bytes; }
  // The size of every record, if they are rows; otherwise 0.
  [[nodiscard]] std::uint64_t row_bytes() const {
    return runs_.empty() ? 0 : largest_record_bytes();
  }
  [[nodiscard]] bool is_in_file_order() const { return header_.id_width == 0; }
  [[nodiscard]] std::uint64_t image_bytes() const { return header_.image_bytes(); }
  // Its source's, which must outlive it. They are not stored.
  [[nodiscard]] std::span<const Frame> frames() const { return frames_; }
  void set_frames(std::span<const Frame> frames) { frames_ = frames; }
  // Whatever its builder attached.
  [[nodiscard]] std::string_view attachment() const { return attachment_; }

  [[nodiscard]] Extent extent(RecordId id) const {
    if (!runs_.empty()) return row_in(runs_, id, largest_record_bytes());
    const std::byte* const entry = extents_ + id * header_.extent_width();
    return {load(entry, header_.offset_width),
            load(entry + header_.offset_width, header_.size_width)};
  }
  // For rows: how many lie end to end from this one on, up to `most`.
  [[nodiscard]] std::uint64_t rows_from(RecordId id, std::uint64_t most) const {
    const auto next = std::ranges::upper_bound(runs_, std::uint64_t{id}, {}, &Run::first_id);
    return std::min(most, (next == runs_.end() ? records() : next->first_id) - id);
  }
  [[nodiscard]] RecordId id_at(Position position) const {
    if (is_in_file_order()) return RecordId{std::uint64_t{position}};
    return RecordId{load(ids_ + position * header_.id_width, header_.id_width)};
  }
  [[nodiscard]] Extent extent_at(Position position) const { return extent(id_at(position)); }

  // Calls visit(first, count) in file order, for `count` records of one size that lie end to end.
  template <class Visit>
  void sweep(Visit visit) const {
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      const std::uint64_t end = run + 1 < runs_.size() ? runs_[run + 1].first_id : records();
      visit(Extent{runs_[run].offset, largest_record_bytes()}, end - runs_[run].first_id);
    }
    for (std::uint64_t position = 0; runs_.empty() && position < records(); ++position) {
      visit(extent_at(Position{position}), 1);
      if ((position + 1) % kItemsBetweenDrops == 0) drop_pages();
    }
  }
  // Gives back the memory that lookups have taken so far.
  void drop_pages() const { drop_pages_(); }

  // The position of the last record that starts at or before `offset`; or else the first position.
  [[nodiscard]] Position position_at(std::uint64_t offset) const;
  // The id of the record with this extent, if there is one. An empty record matches if it is
  // indexed up to a page earlier.
  [[nodiscard]] std::optional<RecordId> find(Extent record) const;

  // The checksum of an image, leaving out the last word, where it is stored.
  static std::uint64_t checksum_of(std::span<const std::byte> image, const DropPages& drop_pages);

 private:
  friend class IndexBuilder;

  struct Header {
    static constexpr std::array<char, 8> kMagic{'F', 'B', 'Y', 'I', 'N', 'D', 'E', 'X'};

    std::array<char, 8> magic;
    std::uint32_t version;
    std::uint8_t offset_width;  // Both 0 if there are runs.
    std::uint8_t size_width;
    std::uint8_t id_width;  // 0 if ids and positions agree.
    std::uint8_t reserved;
    std::uint64_t key;
    std::uint64_t records;
    std::uint64_t runs;
    std::uint64_t payload_bytes;
    std::uint64_t stored_bytes;
    std::uint64_t largest_record_bytes;
    std::uint64_t attachment_bytes;

    [[nodiscard]] std::uint64_t extent_width() const { return offset_width + size_width; }
    [[nodiscard]] std::uint64_t image_bytes() const;
  };
  static_assert(sizeof(Header) == 72);

  static Extent row_in(std::span<const Run> runs, std::uint64_t id, std::uint64_t row_bytes) {
    const Run* run = runs.data();
    for (std::size_t size = runs.size(); size > 1; size -= size / 2) {
      run += run[size / 2].first_id <= id ? size / 2 : 0;
    }
    return {run->offset + (id - run->first_id) * row_bytes, row_bytes};
  }
  // Reads eight bytes whatever the width: the checksum that ends the image makes that safe.
  static std::uint64_t load(const std::byte* from, unsigned width) {
    std::uint64_t word = 0;
    std::memcpy(&word, from, sizeof word);
    return word & (~std::uint64_t{0} >> (64 - 8 * width));
  }

  Header header_{};
  std::span<const Run> runs_;
  std::span<const Frame> frames_;
  const std::byte* extents_ = nullptr;
  const std::byte* ids_ = nullptr;
  std::string_view attachment_;
  DropPages drop_pages_;
};

}  // namespace forebay
