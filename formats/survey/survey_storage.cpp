#include <protozero/pbf_writer.hpp>

#include "formats/fields/wire.hpp"
#include "formats/index/index.hpp"
#include "formats/survey/survey.hpp"

namespace forebay {
namespace {

// The stored form is a protobuf message with these field numbers.
enum SurveyTag : protozero::pbf_tag_type {
  kDecoder = 1,
  kField,
  kSortedClasses,
  kRemark,
  kLabelName,
  kSchema,
  kDetailName,
  kDetailValue,  // Of the name before it.
  kSkipped,
  kFirstSkipped,
  kWarning,
  kSampleDigest,
  kFullName,
  kDoubt,
  kClassName,
  kLeftOut,
  kIsBgr
};
enum FieldTag : protozero::pbf_tag_type {
  kName = 1,
  kType,
  kLength,
  kHas16BitImages,
  kHasImageFiles,
  kHasOnlyText
};

FieldSurvey parse_field(protozero::pbf_reader message) {
  FieldSurvey field;
  while (message.next()) {
    switch (message.tag()) {
      case kName:
        field.name = wire::text(message);
        break;
      case kType:
        field.type = wire::text(message);
        break;
      case kLength:
        field.shape.push_back(protozero::decode_zigzag64(wire::number(message)));
        break;
      case kHas16BitImages:
        field.has_16_bit_images = wire::number(message) != 0;
        break;
      case kHasImageFiles:
        field.has_image_files = wire::number(message) != 0;
        break;
      case kHasOnlyText:
        field.has_only_text = wire::number(message) != 0;
        break;
      default:
        message.skip();
    }
  }
  return field;
}

}  // namespace

std::string Survey::serialize() const {
  std::string stored;
  protozero::pbf_writer message(stored);
  message.add_string(kDecoder, decoder);
  for (const FieldSurvey& field : fields) {
    protozero::pbf_writer nested(message, kField);
    nested.add_string(kName, field.name);
    nested.add_string(kType, field.type);
    for (const std::int64_t length : field.shape) nested.add_sint64(kLength, length);
    nested.add_bool(kHas16BitImages, field.has_16_bit_images);
    nested.add_bool(kHasImageFiles, field.has_image_files);
    nested.add_bool(kHasOnlyText, field.has_only_text);
  }
  message.add_uint64(kSortedClasses, sorted_classes);
  for (const std::string& remark : findings.remarks) message.add_string(kRemark, remark);
  for (const std::string& warning : findings.warnings) message.add_string(kWarning, warning);
  message.add_string(kLabelName, label);
  message.add_string(kSchema, findings.schema);
  for (const Findings::Detail& detail : findings.details) {
    message.add_string(kDetailName, detail.name);
    message.add_string(kDetailValue, detail.value);
  }
  message.add_uint64(kSkipped, findings.skipped);
  message.add_string(kFirstSkipped, findings.first_skipped);
  message.add_fixed64(kSampleDigest, sample_digest);
  message.add_string(kFullName, full_name);
  for (const std::string& doubt : findings.doubts) message.add_string(kDoubt, doubt);
  for (const std::string& name : findings.classes) message.add_string(kClassName, name);
  message.add_uint64(kLeftOut, findings.left_out);
  message.add_bool(kIsBgr, is_bgr);
  return stored;
}

Survey Survey::parse(std::string_view stored) try {
  Survey survey;
  Findings& findings = survey.findings;
  for (protozero::pbf_reader message(stored.data(), stored.size()); message.next();) {
    switch (message.tag()) {
      case kDecoder:
        survey.decoder = wire::text(message);
        break;
      case kField:
        survey.fields.push_back(parse_field(wire::read(wire::text(message))));
        break;
      case kSortedClasses:
        survey.sorted_classes = wire::number(message);
        break;
      case kRemark:
        findings.remarks.emplace_back(wire::text(message));
        break;
      case kWarning:
        findings.warnings.emplace_back(wire::text(message));
        break;
      case kSampleDigest:
        wire::require(message.wire_type() == protozero::pbf_wire_type::fixed64);
        survey.sample_digest = message.get_fixed64();
        break;
      case kFullName:
        survey.full_name = wire::text(message);
        break;
      case kDoubt:
        findings.doubts.emplace_back(wire::text(message));
        break;
      case kClassName:
        findings.classes.emplace_back(wire::text(message));
        break;
      case kLeftOut:
        findings.left_out = wire::number(message);
        break;
      case kIsBgr:
        survey.is_bgr = wire::number(message) != 0;
        break;
      case kLabelName:
        survey.label = wire::text(message);
        break;
      case kSchema:
        findings.schema = wire::text(message);
        break;
      case kDetailName:
        findings.details.emplace_back().name = wire::text(message);
        break;
      case kDetailValue:
        wire::require(!findings.details.empty());
        findings.details.back().value = wire::text(message);
        break;
      case kSkipped:
        findings.skipped = wire::number(message);
        break;
      case kFirstSkipped:
        findings.first_skipped = wire::text(message);
        break;
      default:
        message.skip();
    }
  }
  return survey;
} catch (const protozero::exception&) {
  throw MalformedIndex();
}

}  // namespace forebay
