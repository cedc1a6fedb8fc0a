#include <fmt/format.h>

#include "base/checksum.hpp"
#include "base/copy.hpp"
#include "formats/classes/classes.hpp"
#include "formats/fields/names.hpp"
#include "formats/format_type.hpp"
#include "formats/tar/members.hpp"
#include "formats/tar/sample_layout.hpp"

namespace forebay::tar {
namespace {

BadRecord not_as_indexed() {
  return {"its members are not as they were indexed",
          "restore the file from a copy, or empty a stale `index` and the cache"};
}

// Calls visit(name, data) for each member of a sample that the scan found. Returns their size.
template <class Visit>
std::uint64_t each_member(Bytes sample, Visit visit) {
  std::uint64_t payload_bytes = 0;
  Member member;
  std::optional<std::uint64_t> key;
  for (std::uint64_t at = 0; at < sample.size();) {
    const Bytes rest = sample.subspan(at);
    if (rest.size() < kBlockBytes || !is_header(rest.first(kBlockBytes))) throw not_as_indexed();
    const std::uint64_t size = member.take_header(rest.first(kBlockBytes));
    if (size > rest.size() - kBlockBytes) throw not_as_indexed();
    const Bytes data = rest.subspan(kBlockBytes, size);
    at += kBlockBytes + round_up(size, kBlockBytes);
    if (member.is_extension()) member.take_extension(data);
    if (const auto name = member.is_regular() ? SampleName::of(member.name()) : std::nullopt) {
      const std::uint64_t own_key = checksum(name->key);
      if (std::exchange(key, own_key).value_or(own_key) != own_key) throw not_as_indexed();
      visit(*name, data);
      payload_bytes += size;
    }
  }
  return payload_bytes;
}

class SampleDecoder final : public Decoder {
 public:
  explicit SampleDecoder(SampleLayout layout)
      : Decoder("webdataset", fields_of(layout)), layout_(std::move(layout)) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    const Schema& schema = layout_.schema;
    thread_local std::vector<std::optional<Bytes>> by_field;
    thread_local std::vector<std::int64_t> numbers;
    by_field.assign(schema.fields().size(), std::nullopt);
    numbers.resize(by_field.size());
    std::optional<std::int64_t> label;
    const std::uint64_t payload_bytes =
        each_member(record.bytes, [&](const SampleName& name, Bytes data) {
          if (!layout_.classes.empty()) label = class_of(name.key);
          const bool is_any_image = layout_.any_image && is_image_field(name.field);
          const auto field = is_any_image ? layout_.any_image : schema.find(name.field);
          if (!field) return;
          by_field[*field] = data;
          if (schema.type(*field) == ElementType::int64) numbers[*field] = number_in(name, data);
        });
    schema.check_required([&](std::size_t field) { return by_field[field].has_value(); });
    if (!layout_.classes.empty() && !label)
      throw IncompleteRecord("it lies in no class's folder", "move it into one");

    for (std::size_t field = 0; field < by_field.size(); ++field) {
      if (!by_field[field]) {
        schema.add_missing(field, out);
      } else if (schema.type(field) == ElementType::int64) {
        out.add_integer(field, numbers[field]);
      } else {
        out.add_flat(field, ElementType::uint8, *by_field[field]);
      }
    }
    if (label) out.add_integer(by_field.size(), *label);
    return payload_bytes;
  }

 private:
  static std::vector<FieldSpec> fields_of(const SampleLayout& layout) {
    std::vector<FieldSpec> fields = layout.schema.fields();
    if (!layout.classes.empty()) fields.push_back({"label", sizeof(std::int64_t)});
    return fields;
  }

  static std::int64_t number_in(const SampleName& name, Bytes data) {
    if (const auto number = integer_in<std::int64_t>(trimmed(as_text(data)))) return *number;
    throw BadRecord(
        fmt::format("its {} is {}, where the others are whole numbers",
                    quote(fmt::format("{}.{}", name.key, name.field)), quote(as_text(data))),
        "correct it, name the field in `ignore`");
  }

  [[nodiscard]] std::optional<std::int64_t> class_of(std::string_view key) const {
    const std::string_view name = ClassPaths::name_at(folder_of(key), layout_.class_depth);
    const auto found = std::ranges::lower_bound(layout_.classes, name);
    if (found == layout_.classes.end() || *found != name) return std::nullopt;
    return found - layout_.classes.begin();
  }

  SampleLayout layout_;
};

// The members' bytes, back to back.
class RawSampleDecoder final : public Decoder {
 public:
  RawSampleDecoder() : Decoder(*make_bytes_decoder()) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    const std::uint64_t size =
        each_member(record.bytes, [](const auto& /*name*/, Bytes /*data*/) {});
    std::byte* next =
        out.add(0, ElementType::uint8, std::array{static_cast<std::int64_t>(size)}, size);
    return each_member(record.bytes,
                       [&](const auto& /*name*/, Bytes data) { next = copy_bytes(data, next); });
  }
};

// Records are WebDataset's samples: neighbouring members whose names agree up to the first dot of
// their last component. What follows the dot names the field. If the samples are single images in
// several folders, the folders are their classes.
class Tar final : public Format {
 public:
  Tar(FileSet files, const Options& options)
      : Format(std::move(files)), stated_classes_(stated_classes(options)) {}

  [[nodiscard]] std::string_view name() const override { return "tar"; }
  // The classes that are stated decide which folders are taken for them.
  [[nodiscard]] Source::Identity identity() const override {
    Source::Identity identity = source().identity();
    identity.location += fmt::to_string(fmt::join(stated_classes_, "\n"));
    return identity;
  }

  [[nodiscard]] std::unique_ptr<ShardScan> start_shard_scan(Scan& /*scan*/) const override {
    return start_archive_scan(stated_classes_);
  }
  [[nodiscard]] bool checks_framing() const override { return true; }

  [[nodiscard]] bool has_names() const override { return true; }
  [[nodiscard]] std::string name_of(StoredRecord record) const override {
    std::string key;
    each_member(record.bytes, [&](const SampleName& name, Bytes /*data*/) { key = name.key; });
    return key;
  }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view schema) const override {
    return std::make_unique<SampleDecoder>(SampleLayout(schema));
  }
  [[nodiscard]] std::unique_ptr<Decoder> raw_decoder() const override {
    return std::make_unique<RawSampleDecoder>();
  }

 private:
  std::vector<std::string> stated_classes_;
};

}  // namespace
}  // namespace forebay::tar

namespace forebay {

extern const FormatType kTarFormat{
    .name = "tar",
    .matches =
        [](std::string_view head) {
          return head.size() >= tar::kBlockBytes &&
                 tar::is_header(as_bytes(head).first(tar::kBlockBytes));
        },
    .evidence = FormatType::Evidence::checksum,
    .open = [](const DataFiles& data, const OpenContext& context) -> std::unique_ptr<Format> {
      return std::make_unique<tar::Tar>(data.files, context.options);
    }};

}  // namespace forebay
