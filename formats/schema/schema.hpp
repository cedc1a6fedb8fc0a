#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/scan.hpp"

namespace forebay {

// The fields of a format whose records name their own, in the order of their names. Immutable.
class Schema {
 public:
  static constexpr std::size_t kMostFields = 4096;
  static constexpr std::size_t kLongestNameBytes = 1024;

  // As a Tally wrote it.
  explicit Schema(std::string_view stored);

  [[nodiscard]] const std::vector<FieldSpec>& fields() const { return fields_; }
  [[nodiscard]] ElementType type(std::size_t field) const { return types_[field]; }
  // The format's own, of all the records together.
  [[nodiscard]] unsigned marks(std::size_t field) const { return marks_[field]; }
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;

  // Throws IncompleteRecord unless has(field) holds for the label and the image, where the dataset
  // has those. A batch would otherwise have fewer of them than it has records.
  template <class Has>
  void require_essentials(Has has) const {
    for (const std::size_t field : essentials_) {
      if (!has(field)) throw lack_of(field);
    }
  }
  // Gives any other field that the record lacks an empty value.
  void add_missing(std::size_t field, FieldWriter& out) const {
    out.add_flat(field, types_[field], {});
  }

  // Learns a schema from all the records of a scan.
  class Tally {
   public:
    struct Field {
      ElementType type = ElementType::uint8;
      unsigned marks = 0;
      std::uint64_t values = 0;
      std::uint64_t bytes = 0;
      std::uint64_t most_bytes = 0;  // Of one value.

      void count(std::uint64_t size_bytes) {
        ++values;
        bytes += size_bytes;
        most_bytes = std::max(most_bytes, size_bytes);
      }
    };
    using Fields = std::map<std::string, Field, std::less<>>;

    // Adds it if need be. Throws BadRecord past the limits.
    Field& operator[](std::string_view name);
    [[nodiscard]] Fields& fields() { return fields_; }

    // At the end of the scan, which it warns of records that lack their label or image.
    [[nodiscard]] std::string serialize(Scan& scan) const;

   private:
    [[nodiscard]] std::vector<std::string> essentials(Scan& scan) const;

    Fields fields_;
  };

 private:
  [[nodiscard]] IncompleteRecord lack_of(std::size_t field) const;

  std::vector<FieldSpec> fields_;
  std::vector<ElementType> types_;
  std::vector<unsigned> marks_;
  std::vector<std::size_t> essentials_;
};

}  // namespace forebay
