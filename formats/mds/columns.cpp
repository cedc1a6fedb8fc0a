#include "formats/mds/columns.hpp"

#include <fmt/core.h>

#include <utility>

namespace forebay::mds {
namespace {

template <class Holds>
std::optional<ElementType> find_type(Holds holds) {
  const auto* const found = std::ranges::find_if(kElementTraits, holds);
  if (found == kElementTraits.end() || found->kind == 'c' || found->kind == 'b')
    return std::nullopt;
  return static_cast<ElementType>(found - kElementTraits.begin());
}

std::optional<ElementType> type_named(std::string_view name) {
  return find_type([&](const ElementTraits& traits) { return traits.name == name; });
}

// A type's code is its bits, plus 1 if it is signed, or 2 if it is a float.
std::optional<ElementType> type_coded(std::uint64_t code) {
  return find_type([&](const ElementTraits& traits) {
    return traits.size_bytes == code / 8 && std::string_view("uif").find(traits.kind) == code % 8;
  });
}

class ValueCursor {
 public:
  ValueCursor(Bytes bytes, const std::string& column) : rest_(bytes), column_(column) {}

  void require(bool holds) const {
    if (!holds)
      throw BadRecord(fmt::format("its {} does not fit its encoding", quote(column_)),
                      "write the shard again");
  }
  Bytes take(std::uint64_t size) {
    require(size <= rest_.size());
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }
  std::int64_t take_number(std::size_t size) {
    std::int64_t number = 0;
    std::memcpy(&number, take(size).data(), size);
    return number;
  }
  [[nodiscard]] Bytes rest() const { return rest_; }

 private:
  Bytes rest_;
  const std::string& column_;
};

}  // namespace

MdsColumn::MdsColumn(std::string column_name, std::string_view encoding,
                     std::optional<std::uint64_t> size)
    : name(std::move(column_name)), fixed_bytes(size) {
  const std::string_view family = take_until(encoding, ':');
  if (is_one_of(family, {"bytes", "jpeg", "png"})) kind = Kind::bytes;
  if (is_one_of(family, {"str", "json", "str_int", "str_float", "str_decimal"})) kind = Kind::text;
  if (family == "pil") kind = Kind::pixels;
  type = family == "int" ? ElementType::int64 : type_named(family);
  if (type) {
    kind = Kind::number;
    shape.emplace();
  }
  if (family != "ndarray") return;
  const std::string_view stated = take_until(encoding, ':');
  type = type_named(stated);
  for (const std::string_view length : items_of(encoding))
    (shape ? *shape : shape.emplace()).push_back(integer_in<std::uint32_t>(length).value_or(0));
  if (type || stated.empty()) kind = Kind::array;
}

FieldSpec MdsColumn::field() const {
  return {.name = name,
          .bytes_per_record = fixed_bytes.value_or(0),
          .is_scalar = kind == Kind::number,
          .is_text = kind == Kind::text};
}

void MdsColumn::parse(Bytes stored, Value& value) const {
  ValueCursor cursor(stored, name);
  value.type = type.value_or(ElementType::uint8);
  if (kind == Kind::array && !type) {
    const std::optional<ElementType> coded = type_coded(cursor.take_number(1));
    cursor.require(coded.has_value());
    value.type = coded.value_or(value.type);
  }
  if (shape) {
    value.shape = *shape;
  } else if (kind == Kind::array) {
    const std::uint64_t axes_and_width = cursor.take_number(1);
    value.shape.resize(axes_and_width >> 2U);
    for (std::int64_t& length : value.shape)
      length = cursor.take_number(1U << (axes_and_width & 3U));
  } else if (kind == Kind::pixels) {
    const std::int64_t width = cursor.take_number(4);
    value.shape = {cursor.take_number(4), width};
    const std::string_view mode = as_text(cursor.take(cursor.take_number(4)));
    if (!is_one_of(mode, {"L", "P", "LA", "RGB", "RGBA"}))
      throw BadRecord(fmt::format("its {} has the mode {}", quote(name), quote(mode)),
                      "convert it to RGB");
    if (mode.size() > 1) value.shape.push_back(std::ssize(mode));
  } else {
    value.shape = {std::ssize(stored)};
  }
  value.bytes = cursor.rest();
  std::uint64_t size = size_of(value.type);
  for (const std::int64_t length : value.shape)
    cursor.require(length >= 0 && !__builtin_mul_overflow(size, length, &size));
  cursor.require(size == value.bytes.size());
}

}  // namespace forebay::mds
