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

// What a format's own schema says of a field's values.
struct StatedType {
  ElementType type;
  std::vector<std::int64_t> shape;  // -1 for a length that may differ.
  bool is_image = false;
  bool is_class = false;
};

// A field, and the room that its values are expected to take. A batch that needs more gets it, at
// the cost of a copy.
struct FieldSpec {
  std::string name;
  std::uint64_t bytes_per_record = 0;
  double share_of_stored = 0;  // In addition, this fraction of the records' stored bytes.
  bool is_scalar = false;      // Known to be one number.
  bool is_rare = false;        // So few records have the field that it is probably a mistake.
  bool is_text = false;        // Known to be text: UTF-8 as uint8, or code points as uint32.
  bool varies = false;         // Known to differ in size from record to record.
  std::optional<StatedType> stated{};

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

// A field that is the same byte range of every record, and needs no conversion.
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
  // Returns where to write the value of the decoder's field number `field`. The pointer may be
  // unaligned, and is valid until the next call.
  virtual std::byte* add(std::size_t field, ElementType type, Shape shape,
                         std::size_t size_bytes) = 0;

  virtual void add_copy(std::size_t field, ElementType type, Shape shape, Bytes value) {
    copy_bytes(value, add(field, type, shape, value.size()));
  }
  // Copies a value that has one axis.
  void add_flat(std::size_t field, ElementType type, Bytes value) {
    add_copy(field, type, std::array{static_cast<std::int64_t>(value.size() / size_of(type))},
             value);
  }
  // A null has no axes and no bytes.
  void add_null(std::size_t field, ElementType type) { add(field, type, {}, 0); }
  void add_integer(std::size_t field, std::int64_t value) {
    std::memcpy(add(field, ElementType::int64, {}, sizeof value), &value, sizeof value);
  }
};

// The bytes of the extent that the scan indexed for a record.
struct StoredRecord {
  Bytes bytes;
  std::uint64_t offset;  // In the source.
};

// Why a record cannot be decoded. The catcher adds the file, the record and the offset.
class FOREBAY_API BadRecord : public std::runtime_error {
 public:
  // For example, "it is not an image" and "remove it".
  BadRecord(const std::string& cause, const std::string& remedy)
      : runtime_error(cause + "; " + remedy) {}
  // From the what() of another.
  explicit BadRecord(const std::string& both) : runtime_error(both) {}
};

// The record parses, but lacks a required field.
class IncompleteRecord : public BadRecord {
 public:
  using BadRecord::BadRecord;
};

// Turns a record's stored bytes into fields. Thread-safe.
class Decoder {
 public:
  // Whether the format guarantees that this decoder fits, or the survey's sample must confirm it.
  enum class Basis { format, sample };

  Decoder(std::string_view name, std::vector<FieldSpec> fields, Basis basis = Basis::format)
      : name_(name), fields_(std::move(fields)), basis_(basis) {}
  virtual ~Decoder() = default;

  // Stored in indexes, and shown to users.
  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] std::span<const FieldSpec> fields() const { return fields_; }
  [[nodiscard]] Basis basis() const { return basis_; }

  // Adds each field once, and returns the record's size without its framing. If it throws
  // BadRecord, it has added no field.
  virtual std::uint64_t decode(StoredRecord record, FieldWriter& out) const = 0;
  // One slice for each field, if decode() only copies fixed byte ranges from unframed records;
  // otherwise empty. With slices, a batch is gathered in one tight loop.
  [[nodiscard]] virtual std::span<const Slice> slices() const { return {}; }

 private:
  std::string_view name_;
  std::vector<FieldSpec> fields_;
  Basis basis_;
};

// Delivers a record's bytes as the field "data".
std::unique_ptr<Decoder> make_bytes_decoder();

// Takes a format's framing off a record. The result points into the record, or into `spare`. May
// throw BadRecord.
using Unframe = Bytes (*)(Bytes framed, std::vector<std::byte>& spare);

// Wraps `inner` so that it accepts framed records. Null if `inner` is null.
std::unique_ptr<Decoder> unframing(Unframe unframe, std::unique_ptr<Decoder> inner);

}  // namespace forebay
