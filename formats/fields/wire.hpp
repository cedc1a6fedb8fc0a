#pragma once

#include <protozero/pbf_reader.hpp>

#include <cstring>
#include <string_view>

#include "base/copy.hpp"
#include "base/text.hpp"

// Strict walks over protobuf's wire format. Whatever is malformed throws protozero::exception.
namespace forebay::wire {

using Text = std::string_view;
using protozero::pbf_wire_type;

inline void require(bool holds) {
  if (!holds) throw protozero::exception();
}

inline protozero::pbf_reader read(Text message) { return {message.data(), message.size()}; }

// The current field, which must be a string or a message.
inline Text text(protozero::pbf_reader& message) {
  require(message.wire_type() == pbf_wire_type::length_delimited);
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

// The current field, which must be a varint.
inline std::uint64_t number(protozero::pbf_reader& message) {
  require(message.wire_type() == pbf_wire_type::varint);
  return message.get_uint64();
}

// Moves to the next field, which must have this tag and type.
inline protozero::pbf_reader& expect(protozero::pbf_reader& message, protozero::pbf_tag_type tag,
                                     pbf_wire_type type = pbf_wire_type::varint) {
  require(message.next() && message.tag() == tag && message.wire_type() == type);
  return message;
}

// The next field's value, which must be an enumerator up to `last`.
template <class Enum>
Enum expect_enum(protozero::pbf_reader& message, protozero::pbf_tag_type tag, Enum last) {
  const std::uint64_t value = expect(message, tag).get_uint64();
  require(value <= static_cast<std::uint64_t>(last));
  return static_cast<Enum>(value);
}

// Calls visit(text) for each field of this number.
template <class Visit>
void each_text(Text message, protozero::pbf_tag_type tag, Visit visit) {
  for (protozero::pbf_reader fields = read(message); fields.next(tag);) visit(text(fields));
}

// One entry of a map from strings to messages.
struct MapEntry {
  explicit MapEntry(Text entry) {
    for (protozero::pbf_reader fields = read(entry); fields.next();) {
      require(fields.tag() <= 2);
      Text& part = fields.tag() == 1 ? key : value;  // The tag is gone once the field is read.
      part = text(fields);
    }
  }

  Text key;
  Text value;
};

// Calls visit(bytes) with runs of the repeated Number of a fixed width, packed or not.
template <class Number, class Visit>
void each_fixed(Text message, protozero::pbf_tag_type tag, Visit visit) {
  for (protozero::pbf_reader fields = read(message); fields.next(tag);) {
    if (fields.wire_type() ==
        (sizeof(Number) == 4 ? pbf_wire_type::fixed32 : pbf_wire_type::fixed64)) {
      const char* const start = fields.data().data();
      fields.skip();
      visit(Text(start, sizeof(Number)));
    } else {
      const Text packed = text(fields);
      require(packed.size() % sizeof(Number) == 0);
      visit(packed);
    }
  }
}

// Calls visit(number) for each repeated varint, packed or not.
template <class Visit>
void each_varint(Text message, protozero::pbf_tag_type tag, Visit visit) {
  for (protozero::pbf_reader fields = read(message); fields.next(tag);) {
    if (fields.wire_type() == pbf_wire_type::varint) {
      visit(fields.get_uint64());
      continue;
    }
    const Text packed = text(fields);
    for (const char* next = packed.data(); next != packed.data() + packed.size();)
      visit(protozero::decode_varint(&next, packed.data() + packed.size()));
  }
}

// The length of a repeated field. An integer Number is stored as a varint, and a real at its width.
template <class Number>
std::uint64_t count_numbers(Text message, protozero::pbf_tag_type tag) {
  std::uint64_t count = 0;
  if constexpr (std::is_integral_v<Number>) {
    each_varint(message, tag, [&](std::uint64_t /*number*/) { ++count; });
  } else {
    each_fixed<Number>(message, tag, [&](Text run) { count += run.size() / sizeof(Number); });
  }
  return count;
}

// These return visitors that write each value at `to`, and advance `to`.
inline auto text_copier(std::byte*& to) {
  return [&to](Text bytes) { to = copy_bytes(as_bytes(bytes), to); };
}
template <class Number>
auto number_copier(std::byte*& to) {
  return [&to](std::uint64_t wide) {
    const auto number = static_cast<Number>(wide);
    std::memcpy(to, &number, sizeof number);
    to += sizeof number;
  };
}

// Writes the numbers that count_numbers() counts at `to`, and advances `to`.
template <class Number>
void copy_numbers(Text message, protozero::pbf_tag_type tag, std::byte*& to) {
  if constexpr (std::is_integral_v<Number>) {
    each_varint(message, tag, number_copier<Number>(to));
  } else {
    each_fixed<Number>(message, tag, text_copier(to));
  }
}

}  // namespace forebay::wire
