#include "formats/survey/field_choice.hpp"

#include <fmt/format.h>

#include "forebay/error.hpp"

namespace forebay {
namespace {

constexpr std::uint64_t kUsualNameBytes = 64;

// Forwards the selected fields under their new numbers, and drops the rest.
class FieldFilter final : public FieldWriter {
 public:
  FieldFilter(std::span<const std::optional<std::size_t>> places, FieldWriter& out)
      : places_(places), out_(out) {}

  std::byte* add(std::size_t field, ElementType type, Shape shape,
                 std::size_t size_bytes) override {
    if (const std::optional<std::size_t> place = places_[field])
      return out_.add(*place, type, shape, size_bytes);
    dropped_.resize(size_bytes);
    return dropped_.data();
  }
  void add_copy(std::size_t field, ElementType type, Shape shape, Bytes value) override {
    if (const std::optional<std::size_t> place = places_[field])
      out_.add_copy(*place, type, shape, value);
  }

 private:
  std::span<const std::optional<std::size_t>> places_;
  FieldWriter& out_;
  std::vector<std::byte> dropped_;
};

class FieldSelector final : public Decoder {
 public:
  // `owned` is null, or keeps `inner` alive.
  FieldSelector(const Decoder& inner, std::unique_ptr<Decoder> owned, std::vector<FieldSpec> chosen,
                const Format& format)
      : Decoder(inner.name(), std::move(chosen), inner.basis()),
        inner_(inner),
        owned_(std::move(owned)),
        format_(format),
        places_(inner.fields().size()) {
    for (std::size_t place = 0; place < fields().size(); ++place) {
      const std::optional<std::size_t> field = find_field(inner.fields(), fields()[place].name);
      (field ? places_[*field] : name_place_) = place;
      if (field && !inner.slices().empty()) slices_.push_back(inner.slices()[*field]);
    }
  }

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    FieldFilter filter(places_, out);
    const std::uint64_t payload_bytes = inner_.decode(record, filter);
    if (name_place_)
      out.add_flat(*name_place_, ElementType::uint8, as_bytes(format_.name_of(record)));
    return payload_bytes;
  }
  [[nodiscard]] std::span<const Slice> slices() const override { return slices_; }

 private:
  const Decoder& inner_;
  std::unique_ptr<Decoder> owned_;
  const Format& format_;
  std::vector<std::optional<std::size_t>> places_;  // By the inner decoder's fields.
  std::optional<std::size_t> name_place_;
  std::vector<Slice> slices_;
};

}  // namespace

void fail_on_unknown_field(std::string_view option, std::string_view name, const Decoder& decoder,
                           const Format& format) {
  std::vector<std::string> names;
  for (const FieldSpec& field : decoder.fields()) names.push_back(quote(field.name));
  if (format.has_names() && option == "fields") names.push_back(quote(kNameField));
  throw OptionError(fmt::format("{}: {} has no field {}; it has {}", option, format.files().name(),
                                quote(name), fmt::join(names, ", ")));
}

std::unique_ptr<Decoder> make_parser(const Format& format, std::string_view schema,
                                     const Options& options) {
  std::unique_ptr<Decoder> all = format.decoder(schema);
  if (!all || options.ignore.empty() || format.applies_ignore()) return all;
  const Decoder& inner = *all;
  std::vector<FieldSpec> kept(inner.fields().begin(), inner.fields().end());
  for (const std::string_view name : items_of(options.ignore)) {
    if (!find_field(inner.fields(), name)) fail_on_unknown_field("ignore", name, inner, format);
    std::erase_if(kept, [&](const FieldSpec& field) { return field.name == name; });
  }
  if (kept.empty()) {
    throw OptionError(
        fmt::format("ignore: it leaves no field of {}; name fewer", format.files().name()));
  }
  return std::make_unique<FieldSelector>(inner, std::move(all), std::move(kept), format);
}

std::unique_ptr<Decoder> select_fields(std::string_view names, const Decoder& inner,
                                       const Format& format) {
  std::vector<FieldSpec> chosen;
  for (const std::string_view name : items_of(names)) {
    if (find_field(chosen, name)) continue;
    if (const std::optional<std::size_t> field = find_field(inner.fields(), name)) {
      chosen.push_back(inner.fields()[*field]);
    } else if (name == kNameField && format.has_names()) {
      chosen.push_back({std::string(name), kUsualNameBytes});
    } else {
      fail_on_unknown_field("fields", name, inner, format);
    }
  }
  return std::make_unique<FieldSelector>(inner, nullptr, std::move(chosen), format);
}

}  // namespace forebay
