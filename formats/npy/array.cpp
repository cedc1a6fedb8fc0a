#include "formats/npy/array.hpp"

#include <fmt/core.h>

#include <charconv>

#include "forebay/error.hpp"
#include "formats/index/index_builder.hpp"
#include "formats/npy/literal.hpp"
#include "formats/schema/schema.hpp"

namespace forebay::npy {
namespace {

std::uint64_t times(std::uint64_t a, std::uint64_t b) {
  std::uint64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product >> 48U != 0)
    throw BadRecord("its shape is too large for any file", "save the array again");
  return product;
}

std::vector<std::uint64_t> shape_in(const Literal& literal) {
  if (literal.kind == Literal::Kind::number) return {literal.number};
  std::vector<std::uint64_t> shape;
  for (const Literal& length : literal.as(Literal::Kind::sequence).items)
    shape.push_back(length.as(Literal::Kind::number).number);
  if (shape.size() > Array::kMostAxes) throw BadRecord("it has over 64 axes", "reshape it");
  return shape;
}

// A dtype, taken apart.
struct Item {
  // Turns the item into an array of such items.
  void repeat(std::span<const std::uint64_t> shape) {
    std::uint64_t count = 1;
    for (const std::uint64_t length : shape) count = times(count, length);
    for (Leaf& leaf : leaves) {
      leaf.shape.insert(leaf.shape.begin(), shape.begin(), shape.end());
      leaf.size_bytes = times(leaf.size_bytes, count);
      if (leaf.repeats.empty() && leaf.stretch_bytes == size_bytes) {
        leaf.stretch_bytes = leaf.size_bytes;
      } else if (count != 1) {
        leaf.repeats.insert(leaf.repeats.begin(), {count, size_bytes});
      }
    }
    size_bytes = times(size_bytes, count);
  }

  std::vector<Leaf> leaves;
  std::uint64_t size_bytes = 0;
};

// "<f4", "|S5", "<M8[ns]".
Item plain_item(std::string_view text) {
  const bool is_big_endian = text.starts_with('>');
  const std::string_view code = text.substr(text.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O')) {
    throw BadRecord("it is an array of objects, which is a pickle, and loading one runs code",
                    "save it with a numeric or fixed-width dtype");
  }
  std::uint64_t size = 0;
  if (code.size() < 2 || std::from_chars(code.begin() + 1, code.end(), size).ec != std::errc{} ||
      std::string_view("biufcmMSaUV").find(code[0]) == std::string_view::npos) {
    throw BadRecord(fmt::format("its dtype {} is not one of NumPy's", quote(text)),
                    "save the array again");
  }

  // Dates and durations become integers. Other unsupported types become code points or bytes.
  const char kind = code[0] == 'M' || code[0] == 'm' ? 'i' : code[0];
  const auto* const found = std::ranges::find_if(kElementTraits, [&](const ElementTraits& traits) {
    return traits.kind == kind && traits.size_bytes == size;
  });
  const bool is_number = found != kElementTraits.end();
  const ElementType type = is_number     ? static_cast<ElementType>(found - kElementTraits.begin())
                           : kind == 'U' ? ElementType::uint32
                                         : ElementType::uint8;
  const std::size_t word = size_of(type) / (is_number && kind == 'c' ? 2 : 1);
  Item item{
      {{"", type, {}, 0, size_of(type), {}, size_of(type), is_big_endian && word > 1 ? word : 0}},
      size_of(type)};
  item.leaves[0].is_text = kind == 'U' || kind == 'S';
  if (!is_number) item.repeat(std::array{size});
  return item;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than the literal.
Item item_in(const Literal& descr) {
  if (descr.kind == Literal::Kind::text) return plain_item(descr.text);
  Item whole;
  for (const Literal& field : descr.as(Literal::Kind::sequence).items) {
    const std::vector<Literal>& parts = field.as(Literal::Kind::sequence).items;
    if (parts.size() < 2)
      throw BadRecord("a field of its dtype has no type", "save the array again");
    // A name may come with a title before it.
    const std::string& name = parts[0].items.empty() ? parts[0].text : parts[0].items.back().text;
    Item item = item_in(parts[1]);
    if (parts.size() > 2) item.repeat(shape_in(parts[2]));
    if (name.empty()) item.leaves.clear();  // Padding.
    for (Leaf& leaf : item.leaves) {
      leaf.name = leaf.name.empty() ? name : fmt::format("{}.{}", name, leaf.name);
      leaf.offset += whole.size_bytes;
      if (whole.leaves.size() == Schema::kMostFields ||
          leaf.name.size() > Schema::kLongestNameBytes) {
        throw BadRecord(
            fmt::format("its dtype is past the limit of {} fields, with names of {} bytes",
                        Schema::kMostFields, Schema::kLongestNameBytes),
            "save it as a plain array");
      }
      whole.leaves.push_back(std::move(leaf));
    }
    whole.size_bytes = times(whole.size_bytes + item.size_bytes, 1);
  }
  return whole;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than the dtype.
std::byte* gather(const std::byte* from, std::span<const Leaf::Repeat> repeats, std::uint64_t bytes,
                  std::byte* to) {
  if (repeats.empty()) return std::copy_n(from, bytes, to);
  for (std::uint64_t i = 0; i < repeats[0].count; ++i)
    to = gather(from + i * repeats[0].stride, repeats.subspan(1), bytes, to);
  return to;
}

constexpr std::size_t kVersionAt = 6;

Extent header_text(std::string_view head) {
  constexpr std::size_t kLengthAt = 8;
  if (!looks_like_npy(head)) throw BadRecord("it has no .npy header", "name only the arrays");
  const int version = static_cast<unsigned char>(head[kVersionAt]);
  if (version < 1 || version > 3)
    throw BadRecord(fmt::format("its format is of version {}", version), "save it as 1, 2 or 3");
  const Extent text = version == 1 ? Extent{10, load<std::uint16_t>(&head[kLengthAt])}
                                   : Extent{12, load<std::uint32_t>(&head[kLengthAt])};
  if (text.size > Array::kLongestHeaderBytes)
    throw BadRecord("its header is over the limit of 1 MiB", "save the array again");
  return text;
}

}  // namespace

void Leaf::copy(const std::byte* row, std::byte* to) const {
  if (size_bytes == 0) return;
  gather(row + offset, repeats, stretch_bytes, to);
  if (swap_bytes == 0) return;
  for (std::byte* word = to; word < to + size_bytes; word += swap_bytes)
    std::reverse(word, word + swap_bytes);
}

Array Array::parse(std::string_view head) {
  const auto [text_at, length] = header_text(head);
  if (text_at + length > head.size())
    throw BadRecord("its header is cut short", "copy the file again");
  Array array{.header = std::string(head.substr(0, text_at + length)), .shape = {}, .leaves = {}};
  const Literal dictionary = Literal::parse(head.substr(text_at, length), head[kVersionAt] < 3);
  array.shape = shape_in(dictionary.at("shape"));
  array.is_strided =
      dictionary.at("fortran_order").as(Literal::Kind::boolean).number == 1 &&
      std::ranges::count_if(array.shape, [](std::uint64_t axis) { return axis > 1; }) > 1;
  Item row = item_in(dictionary.at("descr"));
  array.item_bytes = row.size_bytes;
  if (!array.shape.empty()) row.repeat(std::span(array.shape).subspan(1));
  array.row_bytes = row.size_bytes;
  array.leaves = std::move(row.leaves);
  if (array.row_bytes == 0 || array.leaves.empty())
    throw BadRecord("its rows hold nothing", "leave this array out");
  if (array.row_bytes > IndexBuilder::kLargestRecordBytes)
    throw BadRecord("its rows take 4 GiB or more each, which is past the limit", "reshape it");
  times(array.rows(), array.row_bytes);
  return array;
}

Array Array::read(const FileSet& files, std::size_t file, std::string_view head) try {
  const std::uint64_t end = header_text(head).end();
  return end > head.size() ? parse(files.read(file, 0, end)) : parse(head);
} catch (const BadRecord& bad) {
  throw DataError(fmt::format("{}: record 0 at offset 0: {}", files.path(file), bad.what()));
}

}  // namespace forebay::npy
