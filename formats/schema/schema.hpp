#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/shard_scan.hpp"

namespace forebay {

// The fields of a dataset whose records name their own fields, sorted by name. Immutable.
class Schema {
 public:
  static constexpr std::size_t kMostFields = 4096;
  static constexpr std::size_t kLongestNameBytes = 1024;

  // Parses what Builder::serialize() wrote. Throws MalformedIndex.
  explicit Schema(std::string_view stored);

  [[nodiscard]] const std::vector<FieldSpec>& fields() const { return fields_; }
  [[nodiscard]] ElementType type(std::size_t field) const { return types_[field]; }
  // Bits that the format defines, combined over all records.
  [[nodiscard]] unsigned flags(std::size_t field) const { return flags_[field]; }
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;

  // Throws IncompleteRecord unless has(field) holds for the label and the image, where the dataset
  // has those. A batch would otherwise have fewer of them than it has records.
  template <class Has>
  void check_required(Has has) const {
    for (const std::size_t field : required_) {
      if (!has(field)) throw missing_field(field);
    }
  }
  // Writes an empty value for an optional field that the record lacks.
  void add_missing(std::size_t field, FieldWriter& out) const {
    out.add_flat(field, types_[field], {});
  }

  // Learns a schema from all the records of a scan.
  class Builder {
   public:
    struct Field {
      ElementType type = ElementType::uint8;
      unsigned flags = 0;
      std::uint64_t values = 0;
      std::uint64_t bytes = 0;
      std::uint64_t most_bytes = 0;  // Of one value.

      void count(std::uint64_t size_bytes) {
        ++values;
        bytes += size_bytes;
        most_bytes = std::max(most_bytes, size_bytes);
      }
      // Counts the values of `other` too, and takes on its flags.
      void add(const Field& other) {
        *this = {type, flags | other.flags, values + other.values, bytes + other.bytes,
                 std::max(most_bytes, other.most_bytes)};
      }
      void transfer(Archive& archive) {
        archive(type, flags, values, bytes, most_bytes);
        wire::require(static_cast<std::size_t>(type) < kElementTraits.size());
      }
    };
    using Fields = std::map<std::string, Field, std::less<>>;

    // Adds the field if it is new. Throws BadRecord past the limits.
    Field& operator[](std::string_view name);
    [[nodiscard]] Fields& fields() { return fields_; }
    [[nodiscard]] const Fields& fields() const { return fields_; }
    // How many fields the two have together.
    [[nodiscard]] std::size_t fields_with(const Builder& other) const {
      return fields_.size() + std::ranges::count_if(other.fields_, [&](const auto& field) {
               return !fields_.contains(field.first);
             });
    }

    // Call at the end of the scan. Adds a warning to `scan` if records lack their label or image.
    [[nodiscard]] std::string serialize(Scan& scan) const;

   private:
    [[nodiscard]] std::vector<std::string> required_fields(Scan& scan) const;

    Fields fields_;
  };

 private:
  [[nodiscard]] IncompleteRecord missing_field(std::size_t field) const;

  std::vector<FieldSpec> fields_;
  std::vector<ElementType> types_;
  std::vector<unsigned> flags_;
  std::vector<std::size_t> required_;
};

}  // namespace forebay
