#pragma once

#include "formats/fields/decoder.hpp"

namespace forebay::mds {

// One column of Mosaic's MDS, as its encoding describes it.
struct MdsColumn {
  enum class Kind { bytes, text, number, array, pixels, unreadable };

  // One sample's value.
  struct Value {
    ElementType type = ElementType::uint8;
    std::vector<std::int64_t> shape{};
    Bytes bytes{};
  };

  // `encoding` is such as "jpeg", "int" or "ndarray:uint16:2048".
  MdsColumn(std::string column_name, std::string_view encoding, std::optional<std::uint64_t> size);

  [[nodiscard]] FieldSpec field() const;
  // Throws BadRecord.
  void parse(Bytes stored, Value& value) const;

  std::string name;
  std::optional<std::uint64_t> fixed_bytes;
  Kind kind = Kind::unreadable;
  std::optional<ElementType> type;  // Unset where each value states its own; likewise the shape.
  std::optional<std::vector<std::int64_t>> shape;
};

}  // namespace forebay::mds
