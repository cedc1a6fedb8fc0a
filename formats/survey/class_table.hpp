#pragma once

#include <unordered_map>

#include "formats/classes/classes.hpp"
#include "formats/format.hpp"
#include "formats/index/index.hpp"

namespace forebay {

// Which records each class has: a view of an image that LabelScan wrote, which is usually a mapped
// file. docs/stored-formats.md has its layout.
class ClassTable {
 public:
  static constexpr std::uint64_t kMostClasses = std::uint64_t{1} << 20U;

  // nullopt if the image is damaged, of another version, or was made for another `key`.
  static std::optional<ClassTable> open(
      Bytes image, std::uint64_t key, Index::DropPages drop_pages = [] {});

  // Classes are numbered in the order of their labels. None is empty.
  [[nodiscard]] std::size_t size() const { return classes_.size(); }
  [[nodiscard]] std::int64_t label(std::size_t number) const { return classes_[number].label; }
  // Ascending.
  [[nodiscard]] std::span<const std::uint32_t> positions(std::size_t number) const {
    return positions_.first(classes_[number].end)
        .subspan(number == 0 ? 0 : classes_[number - 1].end);
  }
  // The total over all classes. A record whose label was skipped is in no class.
  [[nodiscard]] std::uint64_t records() const { return positions_.size(); }
  [[nodiscard]] std::uint32_t last_position() const { return last_position_; }
  [[nodiscard]] std::uint64_t image_bytes() const {
    return Header{.classes = size(), .records = records()}.image_bytes();
  }
  // A checksum of every record's label.
  [[nodiscard]] std::uint64_t digest() const { return digest_; }
  // Gives back the memory that lookups have taken so far.
  void drop_pages() const { drop_pages_(); }

 private:
  friend class LabelScan;

  struct Header {
    static constexpr std::array<char, 8> kMagic{'F', 'B', 'Y', 'C', 'L', 'A', 'S', 'S'};

    [[nodiscard]] std::uint64_t image_bytes() const;

    std::array<char, 8> magic = kMagic;
    std::uint64_t version = 1;
    std::uint64_t key = 0;
    std::uint64_t classes = 0;
    std::uint64_t records = 0;
    std::uint64_t digest = 0;
  };
  static_assert(sizeof(Header) == 48);
  struct Class {
    std::int64_t label;
    std::uint64_t end;  // The end of this class's range in `positions_`.
  };

  std::span<const Class> classes_;
  std::span<const std::uint32_t> positions_;
  std::uint32_t last_position_ = 0;
  std::uint64_t digest_ = 0;
  Index::DropPages drop_pages_;
};

// Finds every record's label, in one pass in file order.
class LabelScan {
 public:
  struct Subject {
    const Format& format;
    const Index& index;
    const Decoder& decoder;
    std::string_view label;           // The decoder's field.
    const ClassNumbering& numbering;  // Already applied by `decoder`.
  };

  // Throws DataError. A label that is no whole number is an error, unless `on-error` is skip.
  LabelScan(const Subject& subject, const Options& options, Notes& notes);

  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }
  [[nodiscard]] std::uint64_t image_bytes() const { return header_.image_bytes(); }
  void write(std::span<std::byte> image, std::uint64_t key,
             const Index::DropPages& drop_pages) const;

 private:
  static constexpr std::uint32_t kNoClass = ~std::uint32_t{0};

  void read_labels(const Subject& subject, const Options& options, Notes& notes);
  void add(std::int64_t label, const Format& format);

  ClassTable::Header header_;
  std::unordered_map<std::int64_t, std::uint32_t> numbers_;  // By label, in order of appearance.
  std::vector<std::uint64_t> counts_;                        // By those numbers.
  ScratchArray<std::uint32_t> by_position_;
  std::uint64_t bytes_read_ = 0;
};

}  // namespace forebay
