#include "formats/jsonl/shape.hpp"

namespace forebay::jsonl {
namespace {

namespace dom = simdjson::dom;
using Kind = ValueShape::Kind;

Kind kind_of(dom::element value) {
  switch (value.type()) {
    case dom::element_type::NULL_VALUE:
      return Kind::unknown;
    case dom::element_type::BOOL:
      return Kind::boolean;
    case dom::element_type::INT64:
      return Kind::integer;
    case dom::element_type::DOUBLE:
      return Kind::real;
    case dom::element_type::STRING:
      return Kind::text;
    case dom::element_type::ARRAY:
      return Kind::list;
    case dom::element_type::OBJECT:
      return Kind::object;
    default:
      return Kind::mixed;  // A number past int64, which text keeps whole.
  }
}

// `places` is how often the value could have been there.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than a line may be.
void add_leaves(const ValueShape& shape, JsonLeaf leaf, std::uint64_t places,
                std::vector<JsonLeaf>& leaves) {
  leaf.has_nulls |= shape.values < places;
  if (shape.kind == Kind::list) {
    const bool is_even = shape.values == places && shape.items == shape.values * shape.longest;
    leaf.type.lists.push_back(is_even ? static_cast<std::int64_t>(shape.longest)
                                      : LeafType::kAnyLength);
    leaf.steps.emplace_back();
    const ValueShape no_items;
    const ValueShape& items = shape.children.empty() ? no_items : shape.children.begin()->second;
    return add_leaves(items, leaf, shape.items, leaves);
  }
  if (shape.kind == Kind::object) {
    for (const auto& [key, child] : shape.children) {
      JsonLeaf inner = leaf;
      inner.type.name += (leaf.steps.empty() ? "" : ".") + key;
      inner.steps.emplace_back(key);
      add_leaves(child, inner, places, leaves);
    }
    return;
  }
  leaf.kind = shape.kind;
  leaf.bytes = shape.bytes;
  leaf.type.element = shape.kind == Kind::boolean   ? ElementType::boolean
                      : shape.kind == Kind::integer ? ElementType::int64
                      : shape.kind == Kind::real    ? ElementType::float64
                                                    : ElementType::uint8;
  if (leaf.type.element == ElementType::uint8) leaf.type.item = LeafType::Item::text;
  leaves.push_back(std::move(leaf));
}

class LeafFinder {
 public:
  LeafFinder(const JsonLeaf& leaf, LeafValue& out) : leaf_(leaf), out_(out) {}

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than a line may be.
  void follow(dom::element value, std::size_t step, std::size_t level) const {
    for (; step < leaf_.steps.size() && !value.is_null(); ++step) {
      if (const std::optional<std::string>& key = leaf_.steps[step]) {
        if (value.at_key(*key).get(value) != simdjson::SUCCESS) return add_null(level);
        continue;
      }
      std::uint64_t length = 0;
      for (const dom::element item : as<dom::array>(value)) {
        follow(item, step + 1, level + 1);
        ++length;
      }
      return out_.add_length(level, length);
    }
    value.is_null() ? add_null(level) : add_item(value, level);
  }

 private:
  template <class Type>
  [[nodiscard]] Type as(dom::element value) const {
    Type typed{};
    if (value.get(typed) == simdjson::SUCCESS) return typed;
    throw BadRecord("its " + quote(leaf_.type.name) + " is not as it was indexed",
                    "remove the index with `forebay cache clear`");
  }

  void add_null(std::size_t level) const {
    if (level == 0) return out_.set_null();
    level < leaf_.type.levels() ? out_.add_length(level, 0) : out_.add_null_number(leaf_.type);
  }

  void add_item(dom::element value, std::size_t level) const {
    if (leaf_.kind == Kind::boolean) return out_.add_number(as<bool>(value));
    if (leaf_.kind == Kind::integer) return out_.add_number(as<std::int64_t>(value));
    if (leaf_.kind == Kind::real) return out_.add_number(as<double>(value));
    if (leaf_.kind == Kind::text) {
      const auto text = as<std::string_view>(value);
      out_.add_length(level, text.size());
      return out_.add(as_bytes(text));
    }
    const std::string text = simdjson::minify(value);
    out_.add_length(level, text.size());
    out_.add_copy(as_bytes(text));
  }

  const JsonLeaf& leaf_;
  LeafValue& out_;
};

}  // namespace

void ValueShape::widen_to(Kind other) {
  if (other == kind || other == Kind::unknown) return;
  const bool are_numbers =
      std::min(kind, other) == Kind::integer && std::max(kind, other) == Kind::real;
  kind = kind == Kind::unknown ? other : are_numbers ? Kind::real : Kind::mixed;
  children.clear();
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than a line may be.
void ValueShape::add(dom::element value, std::size_t& room) {
  if (value.is_null()) return;
  widen_to(kind_of(value));
  ++values;
  bytes += value.is_string() ? value.get_string_length().value_unsafe() : sizeof(double);
  const auto child = [&](std::string_view key) -> ValueShape& {
    if (const auto known = children.find(key); known != children.end()) return known->second;
    if (room == 0)
      throw BadRecord("its keys are past the limit of 65,536 in a file", "write it with fewer");
    --room;
    return children[std::string(key)];
  };
  if (kind == Kind::list) {
    std::uint64_t length = 0;
    ValueShape& inner = child("");
    const dom::array list = value.get_array().value_unsafe();
    for (const dom::element item : list) {
      inner.add(item, room);
      ++length;
    }
    items += length;
    longest = std::max(longest, length);
  } else if (kind == Kind::object) {
    const dom::object object = value.get_object().value_unsafe();
    for (const auto [key, inner] : object) {
      child(key).add(inner, room);
      if (children.size() > kMostKeys) return widen_to(Kind::mixed);
    }
  }
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than a line may be.
void ValueShape::add(const ValueShape& other) {
  widen_to(other.kind);
  values += other.values;
  items += other.items;
  longest = std::max(longest, other.longest);
  bytes += other.bytes;
  if (kind == Kind::mixed) return;
  for (const auto& [key, theirs] : other.children) children[key].add(theirs);
  if (children.size() > kMostKeys) widen_to(Kind::mixed);
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than a line may be.
void ValueShape::transfer(Archive& archive) {
  archive(kind, values, items, longest, bytes, children);
}

void JsonLeaf::read(dom::element line, LeafValue& value) const {
  value.clear(type);
  LeafFinder(*this, value).follow(line, 0, 0);
}

std::vector<JsonLeaf> leaves_of(const ValueShape& lines) {
  std::vector<JsonLeaf> leaves;
  add_leaves(lines, {}, lines.values, leaves);
  return leaves;
}

}  // namespace forebay::jsonl
