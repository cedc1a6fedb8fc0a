#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

#include "formats/scratch.hpp"
#include "io/source.hpp"

namespace forebay {

static_assert(std::endian::native == std::endian::little, "stored formats are little-endian");

// Where each record lies: a view of an image that IndexBuilder wrote. The image is usually a mapped
// file, so only the parts in use take memory. docs/architecture.md has its layout.
//
// A record's id is its place in stored order; its position is its place in file order.
class Index {
 public:
  // nullopt if the image is damaged, of another version, or was made for another `key`.
  static std::optional<Index> open(std::span<const std::byte> image, std::uint64_t key);

  [[nodiscard]] std::uint64_t records() const { return header_.records; }
  [[nodiscard]] std::uint64_t payload_bytes() const { return header_.payload_bytes; }
  [[nodiscard]] std::uint64_t largest_record_bytes() const { return header_.largest_record_bytes; }
  [[nodiscard]] std::uint64_t image_bytes() const { return header_.image_bytes(); }
  // Whatever its builder attached.
  [[nodiscard]] std::string_view attachment() const { return attachment_; }

  [[nodiscard]] Extent extent(std::uint64_t id) const {
    const std::byte* const entry = extents_ + id * header_.extent_width();
    return {load(entry, header_.offset_width),
            load(entry + header_.offset_width, header_.size_width)};
  }
  [[nodiscard]] std::uint64_t id_at(std::uint64_t position) const {
    if (header_.id_width == 0) return position;
    return load(ids_ + position * header_.id_width, header_.id_width);
  }

  // The id of the record that lies there, if one does. An empty one may be indexed a little
  // earlier.
  [[nodiscard]] std::optional<std::uint64_t> find(Extent record) const;

 private:
  friend class IndexBuilder;

  struct Header {
    std::array<char, 8> magic;
    std::uint32_t version;
    std::uint8_t offset_width;
    std::uint8_t size_width;
    std::uint8_t id_width;  // 0 if ids and positions agree.
    std::uint8_t reserved;
    std::uint64_t key;
    std::uint64_t records;
    std::uint64_t payload_bytes;
    std::uint64_t largest_record_bytes;
    std::uint64_t attachment_bytes;

    [[nodiscard]] std::uint64_t extent_width() const { return offset_width + size_width; }
    [[nodiscard]] std::uint64_t image_bytes() const;
  };
  static_assert(sizeof(Header) == 56);

  // Reads eight bytes whatever the width: the checksum that ends the image makes that safe.
  static std::uint64_t load(const std::byte* from, unsigned width) {
    std::uint64_t word = 0;
    std::memcpy(&word, from, sizeof word);
    return word & (~std::uint64_t{0} >> (64 - 8 * width));
  }

  Header header_{};
  const std::byte* extents_ = nullptr;
  const std::byte* ids_ = nullptr;
  std::string_view attachment_;
};

// Takes records in any order, in bounded memory, and writes an index's image.
class IndexBuilder {
 public:
  explicit IndexBuilder(const Source& source) : source_(source) {}

  // Ids go to records in the order of their ranks, which must differ and may have gaps.
  void add(std::uint64_t rank, Extent extent);

  // Ends adding, which gave one record at least. Throws DataError if records overlap.
  void seal();

  // The rest is for a sealed builder.
  [[nodiscard]] std::uint64_t records() const { return entries_.size(); }
  [[nodiscard]] std::uint64_t largest_record_bytes() const { return largest_record_bytes_; }
  [[nodiscard]] Extent extent_at(std::uint64_t position) const {
    return entries_.items()[position].extent;
  }
  // Of the first and the last id.
  [[nodiscard]] const std::array<Extent, 2>& ends() const { return ends_; }
  [[nodiscard]] std::uint64_t image_bytes(std::string_view attachment) const;
  void write(std::span<std::byte> image, std::uint64_t key, std::string_view attachment) const;

 private:
  struct Entry {
    std::uint64_t id;  // The rank, until sealed.
    Extent extent;
  };
  [[nodiscard]] Index::Header header(std::uint64_t key, std::string_view attachment) const;

  const Source& source_;
  ScratchArray<Entry> entries_;
  std::uint64_t payload_bytes_ = 0;
  std::uint64_t largest_record_bytes_ = 0;
  std::array<Extent, 2> ends_{};
  bool in_file_order_ = true;
};

}  // namespace forebay
