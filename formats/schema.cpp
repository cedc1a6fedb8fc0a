#include "formats/schema.hpp"

#include <fmt/core.h>

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace forebay {
namespace {

// The stored form is a protobuf message that has all of these for each field, in this order.
enum SchemaTag : protozero::pbf_tag_type { kFieldName = 1, kFieldType, kMarks, kPerRecord, kShare };

}  // namespace

Schema::Schema(std::string_view stored) {
  for (protozero::pbf_reader message(stored.data(), stored.size()); message.next(kFieldName);) {
    FieldSpec& field = fields_.emplace_back(FieldSpec{message.get_string()});
    if (message.next(kFieldType)) types_.push_back(static_cast<ElementType>(message.get_enum()));
    if (message.next(kMarks)) marks_.push_back(message.get_uint32());
    if (message.next(kPerRecord)) field.bytes_per_record = message.get_uint64();
    if (message.next(kShare)) field.share_of_stored = message.get_double();
  }
}

std::optional<std::size_t> Schema::find(std::string_view name) const {
  const auto found = std::partition_point(
      fields_.begin(), fields_.end(), [&](const FieldSpec& field) { return field.name < name; });
  if (found == fields_.end() || found->name != name) return std::nullopt;
  return found - fields_.begin();
}

Schema::Tally::Field& Schema::Tally::operator[](std::string_view name) {
  if (const auto found = fields_.find(name); found != fields_.end()) return found->second;
  if (fields_.size() == kMostFields || name.size() > kLongestNameBytes) {
    throw BadRecord(fmt::format("its field {} is past the limit of {} fields in a dataset, with "
                                "names of {} bytes",
                                quote(name), kMostFields, kLongestNameBytes),
                    "write the dataset with fewer or shorter names");
  }
  return fields_[std::string(name)];
}

std::string Schema::Tally::serialize(std::uint64_t records, std::uint64_t stored_bytes) const {
  std::string stored;
  protozero::pbf_writer message(stored);
  for (const auto& [name, field] : fields_) {
    // Room for its largest value in every record, unless that is much more than the usual.
    const bool is_even =
        field.most_bytes <= field.bytes * 9 / 8 / std::max<std::uint64_t>(records, 1) + 16;
    const double share = static_cast<double>(field.bytes) / static_cast<double>(stored_bytes);
    message.add_string(kFieldName, name);
    message.add_enum(kFieldType, static_cast<int>(field.type));
    message.add_uint32(kMarks, field.marks);
    message.add_uint64(kPerRecord, is_even ? field.most_bytes : 0);
    message.add_double(kShare, is_even ? 0 : share * 9 / 8);
  }
  return stored;
}

}  // namespace forebay
