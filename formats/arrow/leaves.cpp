#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/util/key_value_metadata.h>

#include "formats/arrow/plugin.hpp"

namespace forebay::table {
namespace {

using arrow::Type;

template <class To>
const To& as(const arrow::Array& array) {
  return static_cast<const To&>(array);
}

bool holds_lists(Type::type id) {
  return id == Type::LIST || id == Type::LARGE_LIST || id == Type::FIXED_SIZE_LIST ||
         id == Type::MAP;
}

// Dates, times and durations are the integers that they are stored as.
std::optional<ElementType> element_of(const arrow::DataType& type) {
  if (type.id() == Type::BOOL) return ElementType::boolean;
  const bool is_time = arrow::is_temporal(type.id()) || type.id() == Type::DURATION;
  if (!is_time && !arrow::is_numeric(type.id())) return std::nullopt;
  const char kind = arrow::is_floating(type.id())           ? 'f'
                    : arrow::is_unsigned_integer(type.id()) ? 'u'
                                                            : 'i';
  const auto* const found = std::ranges::find_if(kElementTraits, [&](const ElementTraits& traits) {
    return traits.kind == kind && std::cmp_equal(traits.size_bytes, type.byte_width());
  });
  return static_cast<ElementType>(found - kElementTraits.begin());
}

bool is_media(const arrow::DataType& type) {
  const auto has = [&](std::string_view name) {
    return type.field(0)->name() == name || type.field(1)->name() == name;
  };
  return type.num_fields() == 2 && has("bytes") && has("path");
}

class ArrayWalker final : public LeafReader {
 public:
  ArrayWalker(const Leaf& leaf, const Leaves::Path& path,
              std::function<std::shared_ptr<arrow::Array>()> next_column)
      : leaf_(leaf.type),
        is_media_(leaf.is_media),
        path_(path),
        next_column_(std::move(next_column)) {}

  void skip(std::uint64_t rows) override { row_ += static_cast<std::int64_t>(rows); }

  void read(LeafValue& value) override {
    while (row_ >= rows_) take_next_column();
    const std::int64_t row = row_++;
    if ((lists_.empty() ? items_ : lists_[0])->IsValid(row)) return add(0, row, row + 1, value);
    if (lists_.empty() && media_ && media_->IsValid(row)) {
      throw BadRecord("its " + quote(leaf_.name) + " has no bytes, and at most a path",
                      "save the dataset with its files embedded");
    }
    value.set_null();
  }

 private:
  void take_next_column() {
    row_ -= rows_;
    lists_.clear();
    items_ = next_column_();
    if (!items_) throw std::runtime_error("it has fewer rows than its metadata says");
    rows_ = items_->length();
    for (auto child = path_.begin() + 1;;) {
      if (items_->type_id() == Type::EXTENSION) {
        items_ = as<arrow::ExtensionArray>(*items_).storage();
      } else if (items_->type_id() == Type::STRUCT) {
        const int number = items_->num_fields() == 1 ? 0 : *child;
        ++child;
        if (is_media_) media_ = items_;
        items_ = checked(as<arrow::StructArray>(*items_).GetFlattenedField(number, memory_pool()));
      } else if (holds_lists(items_->type_id())) {
        items_ = arrow::MakeArray(lists_.emplace_back(items_)->data()->child_data[0]);
      } else {
        break;
      }
    }
    const bool is_plain = items_->type_id() != Type::BOOL && items_->type_id() != Type::DICTIONARY;
    is_flat_ = is_plain && leaf_.item == LeafType::Item::number && items_->null_count() == 0;
  }

  // Adds elements [first, end) of the array at a level.
  // NOLINTNEXTLINE(misc-no-recursion): no deeper than a schema that Arrow has read.
  void add(std::size_t level, std::int64_t first, std::int64_t end, LeafValue& value) const {
    if (level == lists_.size() && is_flat_) return value.add(numbers_in(*items_, first, end));
    for (std::int64_t index = first; index < end; ++index) {
      if (level == lists_.size()) {
        add_item(*items_, index, value);
        continue;
      }
      const auto [start, length] = span_of(*lists_[level], index);
      value.add_length(level, length);
      add(level + 1, start, start + length, value);
    }
  }

  // A null list within a list is empty.
  static std::pair<std::int64_t, std::int64_t> span_of(const arrow::Array& list,
                                                       std::int64_t index) {
    if (list.IsNull(index)) return {0, 0};
    const auto of = [&](const auto& typed) -> std::pair<std::int64_t, std::int64_t> {
      return {typed.value_offset(index), typed.value_length(index)};
    };
    if (list.type_id() == Type::LARGE_LIST) return of(as<arrow::LargeListArray>(list));
    if (list.type_id() == Type::FIXED_SIZE_LIST) return of(as<arrow::FixedSizeListArray>(list));
    return of(as<arrow::ListArray>(list));
  }

  [[nodiscard]] Bytes numbers_in(const arrow::Array& array, std::int64_t first,
                                 std::int64_t end) const {
    const std::size_t width = size_of(leaf_.element);
    if (first == end) return {};
    return {array.data()->GetValues<std::byte>(1, 0) + (array.offset() + first) * width,
            (end - first) * width};
  }

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than a schema that Arrow has read.
  void add_item(const arrow::Array& array, std::int64_t index, LeafValue& value) const {
    if (array.IsNull(index)) {
      return leaf_.item == LeafType::Item::number ? value.add_null_number(leaf_)
                                                  : value.add_length(lists_.size(), 0);
    }
    const auto add_string = [&](std::string_view text) {
      value.add_length(lists_.size(), text.size());
      value.add(as_bytes(text));
    };
    const auto add_decimal = [&](const auto& decimals) {
      const std::string text = decimals.FormatValue(index);
      value.add_length(lists_.size(), text.size());
      value.add_copy(as_bytes(text));
    };
    switch (array.type_id()) {
      case Type::DICTIONARY: {
        const auto& coded = as<arrow::DictionaryArray>(array);
        return add_item(*coded.dictionary(), coded.GetValueIndex(index), value);
      }
      case Type::BOOL:
        return value.add_number(as<arrow::BooleanArray>(array).Value(index));
      case Type::STRING:
      case Type::BINARY:
        return add_string(as<arrow::BinaryArray>(array).GetView(index));
      case Type::LARGE_STRING:
      case Type::LARGE_BINARY:
        return add_string(as<arrow::LargeBinaryArray>(array).GetView(index));
      case Type::STRING_VIEW:
      case Type::BINARY_VIEW:
        return add_string(as<arrow::BinaryViewArray>(array).GetView(index));
      case Type::FIXED_SIZE_BINARY:
        return add_string(as<arrow::FixedSizeBinaryArray>(array).GetView(index));
      case Type::DECIMAL32:
        return add_decimal(as<arrow::Decimal32Array>(array));
      case Type::DECIMAL64:
        return add_decimal(as<arrow::Decimal64Array>(array));
      case Type::DECIMAL128:
        return add_decimal(as<arrow::Decimal128Array>(array));
      case Type::DECIMAL256:
        return add_decimal(as<arrow::Decimal256Array>(array));
      default:
        return value.add(numbers_in(array, index, index + 1));
    }
  }

  const LeafType& leaf_;
  bool is_media_;
  const Leaves::Path& path_;
  std::function<std::shared_ptr<arrow::Array>()> next_column_;
  std::vector<std::shared_ptr<arrow::Array>> lists_;  // Outermost first.
  std::shared_ptr<arrow::Array> items_;
  std::shared_ptr<arrow::Array> media_;  // The struct around them, if that is a file's.
  bool is_flat_ = false;                 // Numbers with no nulls, which need no look at each.
  std::int64_t rows_ = 0;
  std::int64_t row_ = 0;
};

void describe_items(const arrow::DataType& type, Leaf& leaf) {
  const Type::type id = type.id();
  if (const std::optional<ElementType> element = element_of(type)) {
    leaf.type.element = *element;
    if (id != Type::BOOL && !arrow::is_numeric(id)) leaf.unit = type.ToString();
  } else if (arrow::is_string(id) || id == Type::STRING_VIEW || arrow::is_decimal(id)) {
    leaf.type.item = LeafType::Item::text;
  } else {
    leaf.type.item = LeafType::Item::bytes;
    leaf.is_all_null = id == Type::NA;
    if (!leaf.is_all_null && !arrow::is_binary(id) && id != Type::BINARY_VIEW &&
        id != Type::FIXED_SIZE_BINARY)
      leaf.unreadable = type.name();
  }
}

}  // namespace

Leaves::Leaves(const arrow::Schema& schema) {
  for (int column = 0; column < schema.num_fields(); ++column) {
    const std::string& name = schema.field(column)->name();
    add(*schema.field(column)->type(), {.type = {name}, .column = name}, {column});
  }
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than a schema that Arrow has read.
void Leaves::add(const arrow::DataType& type, Leaf leaf, Path path) {
  const Type::type id = type.id();
  if (id == Type::EXTENSION)
    return add(*static_cast<const arrow::ExtensionType&>(type).storage_type(), leaf, path);
  if (id == Type::DICTIONARY)
    return add(*static_cast<const arrow::DictionaryType&>(type).value_type(), leaf, path);
  if (holds_lists(id) || arrow::is_list_view(id)) {
    leaf.type.lists.push_back(id == Type::FIXED_SIZE_LIST
                                  ? static_cast<const arrow::FixedSizeListType&>(type).list_size()
                                  : LeafType::kAnyLength);
    if (!holds_lists(id)) leaf.unreadable = type.name();
    return add(*type.field(0)->type(), leaf, path);
  }
  if (id == Type::STRUCT) {
    path.push_back(0);
    for (int& child = path.back(); child < type.num_fields(); ++child) {
      Leaf inner = leaf;
      const std::string& name = type.field(child)->name();
      inner.is_media = is_media(type) && name == "bytes";
      inner.is_media_path = is_media(type) && name == "path";
      if (!inner.is_media) inner.type.name += '.' + name;
      add(*type.field(child)->type(), inner, path);
    }
    return;
  }
  describe_items(type, leaf);
  all.push_back(std::move(leaf));
  paths.push_back(std::move(path));
}

std::string metadata_in(const arrow::Schema& schema, const std::string& key) {
  return schema.metadata() ? schema.metadata()->Get(key).ValueOr("") : "";
}

std::unique_ptr<LeafReader> make_leaf_reader(
    const Leaf& leaf, const Leaves::Path& path,
    std::function<std::shared_ptr<arrow::Array>()> next_column) {
  return std::make_unique<ArrayWalker>(leaf, path, std::move(next_column));
}

}  // namespace forebay::table
