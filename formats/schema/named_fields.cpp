#include "formats/schema/named_fields.hpp"

#include <fmt/core.h>

#include <protozero/exception.hpp>

namespace forebay {
namespace {

// A type is stated even by some empty values, but settled only by one with elements.
enum MessageFlag : unsigned { kHasType = 1, kIsDerived = 2, kStatesType = 4 };

void parse_message(const MessageKind& kind, Bytes message, std::vector<NamedValue>& values) try {
  values.clear();
  kind.parse(as_text(message), values);
} catch (const protozero::exception&) {
  throw BadRecord(fmt::format("it does not parse as a {}", kind.name),
                  "write it again, set `raw` to get every record's stored bytes");
}

std::string_view name_of(const NamedValue& value, std::string& spare) {
  if (value.prefix.empty() && value.suffix.empty()) return value.key;
  return spare.assign(value.prefix).append(value.key).append(value.suffix);
}

BadRecord other_type(std::string_view name, ElementType type, ElementType usual) {
  return {fmt::format("its field {} is {}, where earlier records have {}", quote(name),
                      name_of(type), name_of(usual)),
          "write it again, set `raw` to get every record's stored bytes"};
}

class MessageDecoder final : public Decoder {
 public:
  MessageDecoder(const MessageKind& kind, Schema schema, Basis basis)
      : Decoder(kind.name, schema.fields(), basis), kind_(kind), schema_(std::move(schema)) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    thread_local std::vector<NamedValue> values;
    thread_local std::vector<const NamedValue*> by_field;
    thread_local std::string spare;
    parse_message(kind_, record.bytes, values);
    by_field.assign(fields().size(), nullptr);
    for (const NamedValue& value : values) {
      const std::string_view name = name_of(value, spare);
      const std::optional<std::size_t> field = schema_.find(name);
      if (value.is_redundant && (!field || (schema_.flags(*field) & kIsDerived) == 0)) continue;
      if (!field) {
        throw BadRecord(
            fmt::format("its field {} is past the limits on fields, or was missed as an index "
                        "beside the file took the place of a scan",
                        quote(name)),
            "state `format` to have all records scanned, set `raw` to get their stored bytes");
      }
      if (value.elements > 0 && value.type != schema_.type(*field))
        throw other_type(name, value.type.value_or(ElementType::uint8), schema_.type(*field));
      by_field[*field] = &value;  // The last duplicate wins, as in any protobuf map.
    }
    // A list of labels may well be empty.
    schema_.check_required([&](std::size_t field) {
      const bool is_list = !fields()[field].is_scalar && schema_.type(field) != ElementType::uint8;
      return by_field[field] != nullptr && (by_field[field]->elements > 0 || is_list);
    });

    for (std::size_t field = 0; field < by_field.size(); ++field) {
      const NamedValue* const value = by_field[field];
      if (value == nullptr || value->elements == 0) {
        schema_.add_missing(field, out);
        continue;
      }
      const std::array flat{static_cast<std::int64_t>(value->elements)};
      const ElementType type = schema_.type(field);
      value->copy(
          value->stored,
          out.add(field, type, value->axes == 0 ? flat : Shape(value->shape).first(value->axes),
                  value->elements * size_of(type)));
    }
    return record.bytes.size();
  }

 private:
  MessageKind kind_;
  Schema schema_;
};

}  // namespace

void require_room(const std::vector<NamedValue>& values) {
  constexpr std::size_t kMostValuesOfAField = 3;  // A tensor, its keys and its shape.
  if (values.size() <= kMostValuesOfAField * Schema::kMostFields) return;
  throw BadRecord(fmt::format("it is past the limit of {} fields", Schema::kMostFields),
                  "write the dataset with fewer");
}

void MessageSchemaBuilder::add(Bytes message) {
  parse_message(kind_, message, values_);
  for (const NamedValue& value : values_) {
    const std::string_view name = name_of(value, name_);
    const bool is_derived = !value.suffix.empty();
    if (is_derived) {
      auto known = derived_.find(name);
      if (known == derived_.end())
        known =
            derived_.emplace(name, Schema::Builder::Field{ElementType::int64, kIsDerived}).first;
      known->second.count(value.elements * sizeof(std::int64_t));
    }
    if (value.is_redundant) continue;
    Schema::Builder::Field& field = builder_[name];
    if (field.values > 0 && is_derived != ((field.flags & kIsDerived) != 0)) {
      throw BadRecord(
          fmt::format("{} is the name of a stored field, and of one that describes another",
                      quote(name)),
          "rename it, set `raw` to get every record's stored bytes");
    }
    // An empty list does not fix the type: some writers give all empty lists the same one.
    if (value.type && (field.flags & kHasType) == 0) field.type = *value.type;
    if (value.elements > 0 && value.type != field.type)
      throw other_type(name, value.type.value_or(ElementType::uint8), field.type);
    field.flags |= (value.elements > 0 ? kHasType : 0U) | (is_derived ? kIsDerived : 0U) |
                   (value.type ? kStatesType : 0U);
    field.count(value.elements * size_of(field.type));
  }
}

bool MessageSchemaBuilder::extrapolate(std::uint64_t sampled, std::uint64_t records) {
  if (std::ranges::any_of(builder_.fields(),
                          [&](const auto& field) { return field.second.values != sampled; }))
    return false;
  for (Schema::Builder::Fields* const fields : {&builder_.fields(), &derived_}) {
    for (auto& [name, field] : *fields) {
      field.values = scale(field.values, records, sampled);
      field.bytes = scale(field.bytes, records, sampled);
    }
  }
  return true;
}

bool MessageSchemaBuilder::absorb(const MessageSchemaBuilder& next) {
  Schema::Builder::Fields& fields = builder_.fields();
  if (builder_.fields_with(next.builder_) >= Schema::kMostFields) return false;
  for (const auto& [name, theirs] : next.builder_.fields()) {
    const auto ours = fields.find(name);
    if (ours == fields.end()) continue;
    const unsigned flags = ours->second.flags;
    if (((flags ^ theirs.flags) & kIsDerived) != 0 ||
        ((flags & theirs.flags & kHasType) != 0 && ours->second.type != theirs.type))
      return false;
  }
  for (const auto& [name, theirs] : next.builder_.fields()) {
    Schema::Builder::Field& ours = fields[name];
    if ((ours.flags & kHasType) == 0 && (theirs.flags & kStatesType) != 0) ours.type = theirs.type;
    ours.add(theirs);
  }
  for (const auto& [name, theirs] : next.derived_) {
    derived_[name].type = theirs.type;
    derived_[name].add(theirs);
  }
  return true;
}

std::string MessageSchemaBuilder::finish(Scan& scan) {
  for (auto& [name, field] : builder_.fields()) {
    if ((field.flags & kIsDerived) != 0) field = derived_[name];
  }
  return builder_.serialize(scan);
}

bool is_message(const MessageKind& kind, Bytes bytes) try {
  std::vector<NamedValue> values;
  parse_message(kind, bytes, values);
  return !values.empty();
} catch (const BadRecord&) {
  return false;
}

std::unique_ptr<Decoder> make_message_decoder(const MessageKind& kind, std::string_view schema,
                                              Decoder::Basis basis) {
  if (schema.empty()) return nullptr;
  return std::make_unique<MessageDecoder>(kind, Schema(schema), basis);
}

}  // namespace forebay
