#include "formats/fields/label.hpp"

#include "base/options/table.hpp"
#include "base/scratch.hpp"
#include "formats/fields/names.hpp"
#include "formats/fields/splits.hpp"

namespace forebay {
namespace {

// "y" for "Y_train".
std::string without_split(std::string_view field) {
  std::string bare;
  for (const std::string_view word : letter_runs(field)) {
    if (split_of_word(word) != Split::unnamed) continue;
    if (!bare.empty()) bare += '_';
    bare += lower_case(word);
  }
  return bare;
}

bool is_coordinate(std::span<const FieldSpec> fields, const FieldSpec& y) {
  return std::ranges::any_of(fields, [&](const FieldSpec& field) {
    // Features are numbered, as x1 and x2; coordinates are not.
    if (field.name.find_first_of("0123456789") != std::string::npos) return false;
    const std::string bare = without_split(field.name);
    return bare == "z" ? field.bytes_per_record == y.bytes_per_record
                       : bare == "x" && field.is_scalar && y.is_scalar;
  });
}

// 1 for the likeliest label, and higher for less likely ones; 0 if the field is no label.
int likelihood_of(std::span<const FieldSpec> fields, const FieldSpec& field) {
  if (field.is_rare) return 0;
  if (field.name == "label") return 1;
  if (field.name == "image/class/label") return 2;
  const std::string bare = without_split(field.name);
  if (is_one_of(bare, {"label", "labels"})) return 3;
  // Not "image/object/class/label", which is of a box; nor "num_labels".
  if ((bare.ends_with("_label") || bare.ends_with("_labels")) &&
      field.name.find('/') == std::string::npos &&
      !is_one_of(bare.substr(0, bare.find('_')), {"n", "num", "has", "is"}))
    return 4;
  if (field.name == "cls") return 5;
  if (is_one_of(bare, {"target", "targets"})) return 6;
  if (bare == "y" && !is_coordinate(fields, field)) return 7;
  return field.stated && field.stated->is_class ? 8 : 0;
}

// Version 1 took the first field with one of these words anywhere in its name.
std::optional<std::size_t> label_of_version_1(std::span<const FieldSpec> fields) {
  for (const std::string usual :
       {"image/class/label", "label", "labels", "cls", "target", "targets", "y"}) {
    for (std::size_t field = 0; field < fields.size(); ++field) {
      if (('_' + lower_case(fields[field].name) + '_').find('_' + usual + '_') != std::string::npos)
        return field;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::size_t> usual_label(std::span<const FieldSpec> fields, const Options& options) {
  if (reads_as_version_1(options))
    return find_field(fields, "label") ? find_field(fields, "label") : label_of_version_1(fields);
  std::optional<std::size_t> best;
  int least = 0;
  for (std::size_t field = 0; field < fields.size(); ++field) {
    const int likelihood = likelihood_of(fields, fields[field]);
    if (likelihood == 0 || (least > 0 && likelihood > least)) continue;
    best = likelihood == least ? std::nullopt : std::optional(field);
    least = likelihood;
  }
  return best;
}

std::optional<std::size_t> find_label(std::span<const FieldSpec> fields, const Options& options) {
  if (options.label == "none") return std::nullopt;
  return options.label.empty() ? usual_label(fields, options) : find_field(fields, options.label);
}

std::optional<std::int64_t> FieldCatcher::whole() const {
  return value_.size() == size_of(type_) ? load_whole(type_, value_.data()) : std::nullopt;
}

std::byte* FieldCatcher::add(std::size_t field, ElementType type, Shape shape,
                             std::size_t size_bytes) {
  if (field == field_) {
    type_ = type;
    shape_.assign(shape.begin(), shape.end());
    value_.resize(size_bytes);
    return value_.data();
  }
  if (rest_ != nullptr) return rest_->add(field, type, shape, size_bytes);
  if (size_bytes > dropped_.size()) dropped_ = map_scratch(size_bytes);
  return dropped_.data();
}

void FieldCatcher::add_copy(std::size_t field, ElementType type, Shape shape, Bytes value) {
  if (field == field_) return FieldWriter::add_copy(field, type, shape, value);
  if (rest_ != nullptr) rest_->add_copy(field, type, shape, value);
}

}  // namespace forebay
