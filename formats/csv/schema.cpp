#include "formats/csv/schema.hpp"

#include <fmt/core.h>

#include <protozero/pbf_writer.hpp>

#include "formats/fields/wire.hpp"
#include "formats/index/index.hpp"

namespace forebay::csv {
namespace {

// The stored schema is a protobuf message with these field numbers.
enum SchemaTag : protozero::pbf_tag_type {
  kDelimiter = 1,
  kDecimalMark,
  kIsDecimalCertain,
  kEncoding,
  kLabelType,
  kKeepsPointZero,
  kClass,
  kColumnName,
  kColumnRole,  // Of the name before it, as are the rest.
  kWarnsOfRounding,
  kPlace
};

}  // namespace

std::vector<std::size_t> Schema::columns_of(Role role) const {
  std::vector<std::size_t> chosen;
  for (std::size_t column = 0; column < columns.size(); ++column) {
    if (columns[column].role == role) chosen.push_back(column);
  }
  std::ranges::stable_sort(chosen, {}, [&](std::size_t column) { return columns[column].place; });
  return chosen;
}

std::string Schema::describe(std::size_t column) const {
  if (column >= columns.size() || columns[column].name.empty())
    return fmt::format("column {}", column + 1);
  return fmt::format("column {} ({})", column + 1, quote(columns[column].name));
}

std::string Schema::serialize() const {
  std::string stored;
  protozero::pbf_writer message(stored);
  message.add_int32(kDelimiter, delimiter);
  message.add_int32(kDecimalMark, decimal.mark);
  message.add_bool(kIsDecimalCertain, decimal.is_certain);
  message.add_string(kEncoding, encoding);
  message.add_enum(kLabelType, static_cast<int>(label_type));
  message.add_bool(kKeepsPointZero, is_literal);
  for (const std::string& name : classes) message.add_string(kClass, name);
  for (const Column& column : columns) {
    message.add_string(kColumnName, column.name);
    message.add_enum(kColumnRole, static_cast<int>(column.role));
    message.add_bool(kWarnsOfRounding, column.warns_of_rounding);
    message.add_uint64(kPlace, column.place);
  }
  return stored;
}

Schema Schema::parse(std::string_view stored) try {
  protozero::pbf_reader message = wire::read(stored);
  Schema schema;
  schema.delimiter = static_cast<char>(wire::expect(message, kDelimiter).get_int32());
  schema.decimal.mark = static_cast<char>(wire::expect(message, kDecimalMark).get_int32());
  schema.decimal.is_certain = wire::expect(message, kIsDecimalCertain).get_uint64() != 0;
  schema.encoding =
      wire::expect(message, kEncoding, protozero::pbf_wire_type::length_delimited).get_string();
  schema.label_type = wire::expect_enum(message, kLabelType, LabelType::text);
  schema.is_literal = wire::expect(message, kKeepsPointZero).get_uint64() != 0;
  while (message.next()) {
    if (message.tag() == kClass) {
      schema.classes.emplace_back(wire::text(message));
    } else {
      schema.columns.push_back({std::string(wire::text(message)),
                                wire::expect_enum(message, kColumnRole, Role::categorical),
                                wire::expect(message, kWarnsOfRounding).get_uint64() != 0,
                                wire::expect(message, kPlace).get_uint64()});
    }
  }
  return schema;
} catch (const protozero::exception&) {
  throw MalformedIndex();
}

}  // namespace forebay::csv
