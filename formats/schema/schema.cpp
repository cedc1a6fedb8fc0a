#include "formats/schema/schema.hpp"

#include <fmt/core.h>

#include <protozero/pbf_writer.hpp>

#include "base/options/table.hpp"
#include "formats/fields/label.hpp"
#include "formats/fields/names.hpp"
#include "formats/fields/wire.hpp"
#include "formats/index/index.hpp"

namespace forebay {
namespace {

// The stored form is a protobuf message that has all of these for each field, in this order.
enum SchemaTag : protozero::pbf_tag_type {
  kFieldName = 1,
  kFieldType,
  kFlags,
  kPerRecord,
  kShare,
  kIsRequired,
  kIsRare,
  kVaries
};

// The largest ratio of a value's size to its record's. A one-byte varint decodes to eight bytes.
constexpr double kMostGrowth = 16;
constexpr std::uint64_t kMostValueBytes = 64 * kGiB;

bool is_one_number(ElementType type, std::uint64_t most_bytes) {
  return type != ElementType::uint8 && most_bytes == size_of(type);
}

}  // namespace

Schema::Schema(std::string_view stored) try {
  constexpr auto kLastType = static_cast<ElementType>(kElementTraits.size() - 1);
  for (protozero::pbf_reader message = wire::read(stored); message.next(kFieldName);) {
    FieldSpec& field = fields_.emplace_back(FieldSpec{std::string(wire::text(message))});
    types_.push_back(wire::expect_enum(message, kFieldType, kLastType));
    flags_.push_back(wire::expect(message, kFlags).get_uint32());
    field.bytes_per_record = wire::expect(message, kPerRecord).get_uint64();
    field.share_of_stored =
        wire::expect(message, kShare, protozero::pbf_wire_type::fixed64).get_double();
    wire::require(field.bytes_per_record <= kMostValueBytes && field.share_of_stored >= 0 &&
                  field.share_of_stored <= kMostGrowth);
    field.is_scalar = is_one_number(types_.back(), field.bytes_per_record);
    if (wire::expect(message, kIsRequired).get_uint64() != 0)
      required_.push_back(fields_.size() - 1);
    field.is_rare = wire::expect(message, kIsRare).get_uint64() != 0;
    field.varies = wire::expect(message, kVaries).get_uint64() != 0;
  }
} catch (const protozero::exception&) {
  throw MalformedIndex();
}

std::optional<std::size_t> Schema::find(std::string_view name) const {
  const auto found = std::partition_point(
      fields_.begin(), fields_.end(), [&](const FieldSpec& field) { return field.name < name; });
  if (found == fields_.end() || found->name != name) return std::nullopt;
  return found - fields_.begin();
}

IncompleteRecord Schema::missing_field(std::size_t field) const {
  const std::string& name = fields_[field].name;
  if (is_image_field(name)) return {"it lacks its image, " + quote(name), "add it"};
  return {"it lacks its label, " + quote(name), "add it, set `label` to none"};
}

Schema::Builder::Field& Schema::Builder::operator[](std::string_view name) {
  if (const auto found = fields_.find(name); found != fields_.end()) return found->second;
  if (fields_.size() == kMostFields || name.size() > kLongestNameBytes) {
    throw BadRecord(fmt::format("its field {} is past the limit of {} fields in a dataset, with "
                                "names of {} bytes",
                                quote(name), kMostFields, kLongestNameBytes),
                    "write the dataset with fewer or shorter names");
  }
  return fields_[std::string(name)];
}

std::vector<std::string> Schema::Builder::required_fields(Scan& scan) const {
  const Options& options = scan.options();
  if (reads_as_version_1(options)) return {};
  const std::vector<std::string_view> ignored = items_of(options.ignore);
  std::vector<FieldSpec> specs;
  std::string image;
  std::uint64_t images = scan.records() / 2;  // An image that most records lack is optional.
  for (const auto& [name, field] : fields_) {
    if (std::ranges::count(ignored, name) > 0) continue;
    specs.push_back({name, field.most_bytes, 0, is_one_number(field.type, field.most_bytes),
                     are_outliers(field.values, scan.records())});
    if (field.values <= images || !is_image_field(name)) continue;
    image = name;
    images = field.values;
  }
  std::vector<std::string> names;
  if (!image.empty()) names.push_back(image);
  // A sparse label is not required, since it has no values in a record where it is all zeros.
  const std::optional<std::size_t> label = find_label(specs, options);
  if (label && !fields_.contains(specs[*label].name + ".keys")) names.push_back(specs[*label].name);
  for (const std::string& name : names) {
    if (const std::uint64_t values = fields_.at(name).values; values < scan.records()) {
      scan.findings().warnings.push_back(
          fmt::format("{} of the {} records lack {}, and are bad records", scan.records() - values,
                      scan.records(), quote(name)));
    }
  }
  return names;
}

std::string Schema::Builder::serialize(Scan& scan) const {
  const std::uint64_t records = scan.records();
  const std::uint64_t stored_bytes = scan.stored_bytes();
  const std::vector<std::string> required = required_fields(scan);
  std::string stored;
  protozero::pbf_writer message(stored);
  for (const auto& [name, field] : fields_) {
    // Room for its largest value in every record, unless that is much more than the usual.
    const bool is_even =
        field.most_bytes <= field.bytes * 9 / 8 / std::max<std::uint64_t>(records, 1) + 16;
    // The totals include skipped records, so the ratio needs a bound.
    const double share =
        std::min(kMostGrowth, static_cast<double>(field.bytes) * 9 / 8 /
                                  static_cast<double>(std::max<std::uint64_t>(stored_bytes, 1)));
    message.add_string(kFieldName, name);
    message.add_enum(kFieldType, static_cast<int>(field.type));
    message.add_uint32(kFlags, field.flags);
    message.add_uint64(kPerRecord, is_even ? std::min(field.most_bytes, kMostValueBytes) : 0);
    message.add_double(kShare, is_even ? 0 : share);
    const bool is_required = std::ranges::count(required, name) > 0;
    message.add_bool(kIsRequired, is_required);
    message.add_bool(kIsRare, are_outliers(field.values, records));
    message.add_bool(kVaries, field.bytes != field.most_bytes * field.values ||
                                  (field.values < records && !is_required));
  }
  return stored;
}

}  // namespace forebay
