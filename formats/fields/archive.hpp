#pragma once

#include <protozero/pbf_writer.hpp>

#include <optional>
#include <string>
#include <type_traits>

#include "formats/fields/wire.hpp"

namespace forebay {

// Writes values to a string, or reads them back in the same order, so that one list of members
// serves both ways. It takes integers, enums, strings, optionals, pairs, containers, and any type
// with a member transfer(Archive&). Reading throws protozero::exception if the string is malformed.
class Archive {
 public:
  template <class Value>
  static std::string save(Value& value) {
    Archive archive;
    archive(value);
    return std::move(archive.written_);
  }
  template <class Value>
  static void load(std::string_view stored, Value& value) {
    Archive archive;
    archive.reader_ = wire::read(stored);
    archive(value);
  }

  // NOLINTBEGIN(misc-no-recursion): no deeper than a tree that was saved.
  template <class... Values>
  void operator()(Values&... values) {
    // Keys are const, but only while they are saved, which changes nothing.
    (transfer(const_cast<std::remove_const_t<Values>&>(values)), ...);
  }

 private:
  static constexpr protozero::pbf_tag_type kTag = 1;

  template <class Value>
  void transfer(Value& value) {
    if constexpr (requires { value.transfer(*this); }) {
      value.transfer(*this);
    } else if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
      if (!reader_)
        return protozero::pbf_writer(written_).add_uint64(kTag, static_cast<std::uint64_t>(value));
      value = static_cast<Value>(wire::expect(*reader_, kTag).get_uint64());
    } else {
      transfer_items(value);
    }
  }

  void transfer(std::string& text) {
    if (!reader_) return protozero::pbf_writer(written_).add_string(kTag, text);
    text = wire::text(wire::expect(*reader_, kTag, protozero::pbf_wire_type::length_delimited));
  }

  template <class Value>
  void transfer(std::optional<Value>& value) {
    bool is_set = value.has_value();
    transfer(is_set);
    if (is_set) transfer(value ? *value : value.emplace());
  }

  template <class First, class Second>
  void transfer(std::pair<First, Second>& pair) {
    (*this)(pair.first, pair.second);
  }

  // A container's item, with a key that can be assigned.
  template <class Value>
  static Value loose(const Value&);
  template <class Key, class Value>
  static std::pair<Key, Value> loose(const std::pair<const Key, Value>&);

  template <class Container>
  void transfer_items(Container& items) {
    std::uint64_t count = items.size();
    transfer(count);
    if (!reader_) {
      for (auto& item : items) (*this)(item);
      return;
    }
    for (; count > 0; --count) {
      decltype(loose(*items.begin())) item{};
      transfer(item);
      items.insert(items.end(), std::move(item));
    }
  }
  // NOLINTEND(misc-no-recursion)

  std::string written_;
  std::optional<protozero::pbf_reader> reader_;
};

}  // namespace forebay
