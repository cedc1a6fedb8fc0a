#pragma once

#include "formats/fields/decoder.hpp"

// A produced record, such as a table's row, as blocks hold it: its fields one after the other, each
// with its type and shape. docs/stored-formats.md has the layout.
namespace forebay {

class RowWriter final : public FieldWriter {
 public:
  // In place of a field's type.
  static constexpr char kAbsent = '\x7E';
  static constexpr char kBad = '\x7F';

  static constexpr std::uint64_t header_bytes(std::size_t axes) {
    return 2 + axes * sizeof(std::uint32_t);
  }

  void clear() {
    size_ = 0;
    fields_ = 0;
  }
  // Fields come in order, and some may be left out.
  std::byte* add(std::size_t field, ElementType type, Shape shape,
                 std::size_t size_bytes) override {
    for (; fields_++ < field;) *extend(1) = std::byte{kAbsent};
    std::byte* next = extend(header_bytes(shape.size()) + size_bytes);
    const bool is_null = shape.empty() && size_bytes == 0;
    *next++ = static_cast<std::byte>(type);
    *next++ = static_cast<std::byte>(is_null ? 0 : shape.size() + 1);
    for (const std::int64_t length : shape)
      next = copy_bytes(std::as_bytes(std::span(&length, 1)).first(sizeof(std::uint32_t)), next);
    return next;
  }
  // Makes it a row that read_row() refuses, with this cause and remedy.
  void set_bad(std::string_view trouble) {
    clear();
    *extend(1) = std::byte{kBad};
    copy_bytes(as_bytes(trouble), extend(trouble.size()));
  }

  [[nodiscard]] Bytes bytes() const { return as_bytes(bytes_).first(size_); }

 private:
  std::byte* extend(std::size_t more) {
    if ((size_ += more) > bytes_.size()) bytes_.resize(size_ + size_ / 2);
    return reinterpret_cast<std::byte*>(bytes_.data()) + size_ - more;
  }

  std::string bytes_;
  std::size_t size_ = 0;
  std::size_t fields_ = 0;
};

// Calls take(field, type, shape, value) for each of up to so many `fields`, and returns the size of
// their values. Throws BadRecord.
template <class Take>
std::uint64_t read_row(Bytes row, std::size_t fields, Take take) {
  if (as_text(row).starts_with(RowWriter::kBad))
    throw BadRecord(std::string(as_text(row).substr(1)));
  const auto require = [](bool holds) {
    if (!holds) throw BadRecord("its cached form is malformed", "run `forebay cache clear`");
  };
  std::array<std::int64_t, 255> shape;
  std::uint64_t payload_bytes = 0;
  for (std::size_t field = 0; !row.empty(); ++field) {
    if (as_text(row).starts_with(RowWriter::kAbsent)) {
      row = row.subspan(1);
      continue;
    }
    require(field < fields && row.size() >= 2 &&
            static_cast<std::size_t>(row[0]) < kElementTraits.size());
    const auto type = static_cast<ElementType>(row[0]);
    const bool is_null = row[1] == std::byte{0};
    const std::size_t axes = is_null ? 0 : static_cast<std::size_t>(row[1]) - 1;
    const std::uint64_t header_bytes = RowWriter::header_bytes(axes);
    require(header_bytes <= row.size());
    std::uint64_t size = is_null ? 0 : size_of(type);
    for (std::size_t axis = 0; axis < axes; ++axis) {
      shape[axis] = load<std::uint32_t>(&row[RowWriter::header_bytes(axis)]);
      require(!__builtin_mul_overflow(size, shape[axis], &size));
    }
    require(size <= row.size() - header_bytes);
    take(field, type, Shape(shape).first(axes), row.subspan(header_bytes, size));
    row = row.subspan(header_bytes + size);
    payload_bytes += size;
  }
  return payload_bytes;
}

}  // namespace forebay
