#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "forebay/batch.hpp"

namespace forebay {

constexpr std::size_t size_of(ElementType type) {
  return type == ElementType::uint8 ? 1 : type == ElementType::float32 ? 4 : 8;
}

constexpr std::string_view name_of(ElementType type) {
  return type == ElementType::uint8 ? "uint8" : type == ElementType::float32 ? "float32" : "int64";
}

struct FieldSpec {
  std::string_view name;
  std::size_t fixed_bytes;  // For each record; or 0 if it varies, up to the record's stored size.
};

// Receives a record's fields.
class FieldWriter {
 public:
  virtual ~FieldWriter() = default;
  // Where to write the value, of `size_bytes`, of the decoder's field number `field`.
  virtual std::byte* add(std::size_t field, ElementType type, std::span<const std::int64_t> shape,
                         std::size_t size_bytes) = 0;
};

// Turns a record's stored bytes into fields. Stateless.
class Decoder {
 public:
  virtual ~Decoder() = default;

  // Stored in indexes, and shown to users.
  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual std::span<const FieldSpec> fields() const = 0;
  // Adds each field once; or adds none and returns false, if the record is not of this kind.
  [[nodiscard]] virtual bool decode(std::span<const std::byte> record, FieldWriter& out) const = 0;
};

// Any record, as "data".
const Decoder& bytes_decoder();

// Caffe's Datum, as "data" and "label".
const Decoder& datum_decoder();

}  // namespace forebay
