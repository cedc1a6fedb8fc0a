#pragma once

#include <simdjson.h>

#include <map>

#include "formats/fields/archive.hpp"
#include "formats/fields/nested.hpp"

namespace forebay::jsonl {

// What all the values at one place in a dataset's lines have in common. The order in which values
// and other shapes are added does not change it.
struct ValueShape {
  // `mixed` values are of several kinds, and are delivered as JSON text.
  enum class Kind { unknown, boolean, integer, real, text, list, object, mixed };
  // An object with more keys is a map, whose keys are data.
  static constexpr std::size_t kMostKeys = 1024;
  static constexpr std::size_t kMostShapes = 1U << 16U;

  // `room` is how many more shapes may be made. Throws BadRecord if that runs out.
  void add(simdjson::dom::element value, std::size_t& room);
  void add(const ValueShape& other);
  void transfer(Archive& archive);

  Kind kind = Kind::unknown;
  std::uint64_t values = 0;  // That are not null.
  std::uint64_t items = 0;   // In all of its lists.
  std::uint64_t longest = 0;
  std::uint64_t bytes = 0;  // That its values are delivered in, about.
  std::map<std::string, ValueShape, std::less<>> children{};  // A list has one, with no name.

 private:
  void widen_to(Kind other);
};

// A leaf, and the way to it.
struct JsonLeaf {
  LeafType type{};
  std::vector<std::optional<std::string>> steps{};  // A key, or nullopt for each item of a list.
  ValueShape::Kind kind = ValueShape::Kind::unknown;
  bool has_nulls = false;
  std::uint64_t bytes = 0;

  // Finds its value in a line. Throws BadRecord.
  void read(simdjson::dom::element line, LeafValue& value) const;
};

// Of the shape of whole lines, by name.
std::vector<JsonLeaf> leaves_of(const ValueShape& lines);

}  // namespace forebay::jsonl
