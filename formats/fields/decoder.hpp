#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/copy.hpp"
#include "base/text.hpp"
#include "formats/fields/element_type.hpp"

namespace forebay {

using Shape = std::span<const std::int64_t>;

// A field, and the room that its values are expected to take. A batch that needs more gets it, at
// the cost of a copy.
struct FieldSpec {
  std::string name;
  std::uint64_t bytes_per_record = 0;
  double share_of_stored = 0;  // Of the records' extents, besides.
  bool is_scalar = false;      // Known to be one number.
  bool is_stray = false;       // So few records have it that it is a slip.
  bool is_text = false;        // Known to be: UTF-8 as uint8, or code points as uint32.
  bool varies = false;         // Known to differ in size from record to record.

  [[nodiscard]] std::uint64_t room_for(std::uint64_t records, std::uint64_t stored_bytes) const {
    return bytes_per_record * records +
           static_cast<std::uint64_t>(share_of_stored * static_cast<double>(stored_bytes));
  }
};

inline std::optional<std::size_t> find_field(std::span<const FieldSpec> fields,
                                             std::string_view name) {
  const auto found = std::ranges::find(fields, name, &FieldSpec::name);
  return found == fields.end() ? std::nullopt : std::optional<std::size_t>(found - fields.begin());
}

// A field that is the same stretch of every record, just as it lies.
struct Slice {
  ElementType type;
  Shape shape;
  std::uint64_t offset;
  std::uint64_t size_bytes;
};

// Receives a record's fields.
class FieldWriter {
 public:
  virtual ~FieldWriter() = default;
  // Where to write the value, of `size_bytes`, of the decoder's field number `field`. The place may
  // be unaligned, and is valid until the next call.
  virtual std::byte* add(std::size_t field, ElementType type, Shape shape,
                         std::size_t size_bytes) = 0;

  virtual void add_copy(std::size_t field, ElementType type, Shape shape, Bytes value) {
    copy_bytes(value, add(field, type, shape, value.size()));
  }
  // With one axis.
  void add_flat(std::size_t field, ElementType type, Bytes value) {
    add_copy(field, type, std::array{static_cast<std::int64_t>(value.size() / size_of(type))},
             value);
  }
  void add_integer(std::size_t field, std::int64_t value) {
    std::memcpy(add(field, ElementType::int64, {}, sizeof value), &value, sizeof value);
  }
};

// A record's extent, as the scan gave it.
struct StoredRecord {
  Bytes bytes;
  std::uint64_t offset;  // In the source.
};

// Why a record cannot be decoded. Whoever catches it knows the file, the record and the offset.
class BadRecord : public std::runtime_error {
 public:
  // "it is not an image", "remove it".
  BadRecord(const std::string& cause, const std::string& remedy)
      : runtime_error(cause + "; " + remedy) {}
};

// It is of the decoder's kind, but lacks a field that every record needs.
class IncompleteRecord : public BadRecord {
 public:
  using BadRecord::BadRecord;
};

// Turns a record's stored bytes into fields. Thread-safe.
class Decoder {
 public:
  // Whether the format vouches that its records are of this kind, or a sample has to show it.
  enum class Basis { format, sample };

  Decoder(std::string_view name, std::vector<FieldSpec> fields, Basis basis = Basis::format)
      : name_(name), fields_(std::move(fields)), basis_(basis) {}
  virtual ~Decoder() = default;

  // Stored in indexes, and shown to users.
  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] std::span<const FieldSpec> fields() const { return fields_; }
  [[nodiscard]] Basis basis() const { return basis_; }

  // Adds each field once, and returns the size of the record without its format's framing. Or adds
  // none, and throws BadRecord.
  virtual std::uint64_t decode(StoredRecord record, FieldWriter& out) const = 0;
  // One for each field, of the size that fields() states, if all that decode() does is to copy them
  // from records with no framing. A batch is then gathered in one tight loop.
  [[nodiscard]] virtual std::span<const Slice> slices() const { return {}; }

 private:
  std::string_view name_;
  std::vector<FieldSpec> fields_;
  Basis basis_;
};

// Any record, as "data".
std::unique_ptr<Decoder> make_bytes_decoder();

// Takes a format's framing off a record. The result points into the record, or into `spare`. May
// throw BadRecord.
using Unframe = Bytes (*)(Bytes framed, std::vector<std::byte>& spare);

// `inner`, for framed records; null if that is.
std::unique_ptr<Decoder> unframing(Unframe unframe, std::unique_ptr<Decoder> inner);

}  // namespace forebay
