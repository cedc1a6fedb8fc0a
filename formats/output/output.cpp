#include "formats/output/output.hpp"

#include <fmt/format.h>

#include <cmath>

#include "forebay/error.hpp"

namespace forebay {

InputRoles::InputRoles(const ConvertInput& input) : holds_arrays(input.format.name() == "npy") {
  const std::span<const FieldSpec> fields = input.fields;
  for (std::size_t field = 0; field < fields.size(); ++field) {
    const std::string& name = fields[field].name;
    if (name == input.survey.label) {
      label = field;
      if (fields[field].is_text) {
        throw Error(
            fmt::format("{}: its label {} is text; list its values in `classes` to number them",
                        input.name(), quote(name)));
      }
    } else if (name != "id" || input.format.name() != "recordio") {
      features.push_back(field);
    }
    if (name == "data" || name == "continuous") main = field;
  }
  if (features.size() == 1) main = features[0];
}

void require_label(const InputRoles& roles, const ConvertInput& input, std::string_view format) {
  if (roles.label) return;
  const std::string cause =
      fmt::format("{}: it has no label, and each record of {} is read as having the label 0",
                  input.name(), format);
  if (input.options.label != "none")
    throw Error(cause + "; name one in `label`, or set that to none to write them all the same");
  input.notes.note(cause);
}

InputRoles roles_for_one_feature(const ConvertInput& input, std::string_view format) {
  InputRoles roles(input);
  if (roles.features.size() == 1) return roles;
  std::vector<std::string> names;
  names.reserve(roles.features.size());
  for (const std::size_t field : roles.features) names.push_back(quote(input.fields[field].name));
  throw Error(fmt::format(
      "{}: a record of {} holds one field and a label, and this has {}{}; convert to "
      "parquet or recordio-protobuf, which keep every field; or name the `label`, or choose among "
      "them with "
      "`fields`",
      input.name(), format, names.empty() ? "only a label" : "", fmt::join(names, ", ")));
}

bool has_only_bytes(const ConvertInput& input, const InputRoles& roles) {
  const FieldSurvey* const seen = input.survey.field(input.fields[roles.features[0]].name);
  return seen == nullptr || (seen->type == "uint8" && seen->shape.size() == 1);
}

template <class Number>
std::vector<Number> numbers_of(const DecodedField& field) {
  const ElementType type = field.type;
  const Bytes bytes = field.bytes;
  const char kind = traits_of(type).kind;
  if (kind == 'c')
    throw BadRecord(fmt::format("its field {} is complex", quote(field.name)),
                    "save the two parts as reals");
  std::vector<Number> numbers(bytes.size() / size_of(type));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const std::byte* const element = &bytes[i * size_of(type)];
    const double real = load_real(type, element);
    numbers[i] = static_cast<Number>(real);
    if (kind == 'f' || std::abs(real) <= 0x1p24) continue;
    const auto whole = load_whole(type, element);
    if (whole && std::abs(real) < 0x1p62 && *whole == static_cast<std::int64_t>(numbers[i]))
      continue;
    throw BadRecord(
        fmt::format("its field {} has {}, which the format would round", quote(field.name),
                    whole ? fmt::to_string(*whole) : fmt::to_string(real)),
        "renumber the values");
  }
  return numbers;
}

template std::vector<float> numbers_of(const DecodedField& field);
template std::vector<double> numbers_of(const DecodedField& field);
template std::vector<std::int32_t> numbers_of(const DecodedField& field);

}  // namespace forebay
