#pragma once

#include <limits>
#include <utility>

#include "formats/fields/decoder.hpp"

// How nested data becomes fields. Each number or string that lies in structs and lists is a *leaf*.
// A leaf's items are delivered end to end, and further fields give the lengths that cut them up.
namespace forebay {

struct LeafType {
  enum class Item { number, bytes, text };
  static constexpr std::int64_t kAnyLength = -1;

  bool operator==(const LeafType&) const = default;
  template <class Archive>
  void transfer(Archive& archive) {
    archive(name, item, element, lists);
  }

  // A string counts as a list of bytes.
  [[nodiscard]] std::size_t levels() const { return lists.size() + (item == Item::number ? 0 : 1); }
  // NAME.lengths, NAME.lengths.lengths and so on, from the innermost level outwards.
  [[nodiscard]] std::size_t length_fields() const {
    const bool is_rigid = item == Item::number &&
                          std::all_of(lists.begin() + (lists.empty() ? 0 : 1), lists.end(),
                                      [](std::int64_t length) { return length != kAnyLength; });
    return is_rigid ? 0 : levels() - 1;
  }
  // A null is then NaN, so that batches stay dense.
  [[nodiscard]] bool is_one_real() const { return levels() == 0 && traits_of(element).kind == 'f'; }

  // Its fields. `share` is of the records' stored bytes.
  void add_fields(bool has_nulls, double share, std::vector<FieldSpec>& fields) const {
    std::vector<std::int64_t> shape = lists;
    if (item != Item::number) shape.assign(1, kAnyLength);
    const bool is_even = std::ranges::count(shape, kAnyLength) == 0;
    std::uint64_t even_bytes = size_of(element);
    for (const std::int64_t length : shape) even_bytes *= is_even ? length : 0;
    fields.push_back({.name = name,
                      .bytes_per_record = even_bytes,
                      .share_of_stored = is_even ? 0 : share,
                      .is_scalar = shape.empty(),
                      .is_text = item == Item::text && lists.empty(),
                      .varies = !is_even || (has_nulls && !is_one_real()),
                      .stated = StatedType{element, std::move(shape)}});
    for (std::size_t more = length_fields(); more > 0; --more) {
      fields.push_back({.name = fields.back().name + ".lengths",
                        .bytes_per_record = 64,
                        .varies = true,
                        .stated = StatedType{ElementType::int64, {kAnyLength}}});
    }
  }

  std::string name;  // Its path, with dots between.
  Item item = Item::number;
  ElementType element = ElementType::uint8;
  std::vector<std::int64_t> lists{};  // The lengths of the lists around it, outermost first.
};

// One record's value of a leaf, as a parser puts it together.
class LeafValue {
 public:
  void clear(const LeafType& type) {
    is_null_ = false;
    items_ = {};
    copies_.clear();
    lengths_.resize(type.levels());
    for (std::vector<std::int64_t>& level : lengths_) level.clear();
  }
  void set_null() { is_null_ = true; }
  // Of the next list or string at this level, which counts from the outermost.
  void add_length(std::size_t level, std::uint64_t length) {
    lengths_[level].push_back(static_cast<std::int64_t>(length));
  }
  // `bytes` must stay valid until clear().
  void add(Bytes bytes) {
    if (items_.empty() && copies_.empty()) return void(items_ = bytes);
    if (!items_.empty() && bytes.data() == items_.data() + items_.size())
      return void(items_ = {items_.data(), items_.size() + bytes.size()});
    add_copy(bytes);
  }
  void add_copy(Bytes bytes) {
    copies_.append(as_text(std::exchange(items_, {}))).append(as_text(bytes));
  }
  template <class Number>
  void add_number(Number number) {
    add_copy(std::as_bytes(std::span(&number, 1)));
  }
  // For a null within a list. Throws BadRecord, unless the leaf has reals.
  void add_null_number(const LeafType& type) {
    if (traits_of(type.element).kind != 'f') {
      throw BadRecord("its " + quote(type.name) + " has a null in a list of whole numbers",
                      "fill it in, leave the field out with `ignore`");
    }
    add_copy(nan_of(type.element));
  }

  [[nodiscard]] Bytes items() const { return copies_.empty() ? items_ : as_bytes(copies_); }

  // Adds the leaf's fields, the first as number `field`.
  void write(const LeafType& type, std::size_t field, FieldWriter& out) const {
    if (!is_null_) {
      out.add_copy(field, type.element, shape_of(type), items());
    } else if (type.is_one_real()) {
      out.add_copy(field, type.element, {}, nan_of(type.element));
    } else {
      out.add_null(field, type.element);
    }
    for (std::size_t more = 1; more <= type.length_fields(); ++more) {
      is_null_ ? out.add_null(field + more, ElementType::int64)
               : out.add_flat(field + more, ElementType::int64,
                              std::as_bytes(std::span(lengths_[lengths_.size() - more])));
    }
  }

 private:
  static Bytes nan_of(ElementType type) {
    static constexpr std::uint16_t kHalf = 0x7E00;
    static constexpr auto kSingle = std::numeric_limits<float>::quiet_NaN();
    static constexpr auto kDouble = std::numeric_limits<double>::quiet_NaN();
    const std::array<const void*, 3> nans{&kHalf, &kSingle, &kDouble};
    return {static_cast<const std::byte*>(nans[size_of(type) / 4]), size_of(type)};
  }

  // Lists of numbers keep their axes if they form a box. Anything else is flat.
  [[nodiscard]] Shape shape_of(const LeafType& type) const {
    shape_.clear();
    bool is_box = type.item == LeafType::Item::number;
    for (std::size_t level = 0; is_box && level < lengths_.size(); ++level) {
      const std::vector<std::int64_t>& all = lengths_[level];
      shape_.push_back(all.empty() ? std::max<std::int64_t>(0, type.lists[level]) : all[0]);
      is_box = std::ranges::count(all, shape_.back()) == std::ssize(all);
    }
    if (!is_box) shape_.assign(1, std::ssize(items()) / static_cast<long>(size_of(type.element)));
    return shape_;
  }

  bool is_null_ = false;
  Bytes items_;  // While they lie in one piece.
  std::string copies_;
  std::vector<std::vector<std::int64_t>> lengths_;  // By level.
  mutable std::vector<std::int64_t> shape_;
};

}  // namespace forebay
