#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "formats/survey.hpp"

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
  kFullName
};
enum FieldTag : protozero::pbf_tag_type { kName = 1, kType, kLength };

FieldSurvey parse_field(protozero::pbf_reader message) {
  FieldSurvey field;
  while (message.next()) {
    switch (message.tag()) {
      case kName:
        field.name = message.get_string();
        break;
      case kType:
        field.type = message.get_string();
        break;
      case kLength:
        field.shape.push_back(message.get_sint64());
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
  return stored;
}

Survey Survey::parse(std::string_view stored) {
  Survey survey;
  Findings& findings = survey.findings;
  for (protozero::pbf_reader message(stored.data(), stored.size()); message.next();) {
    switch (message.tag()) {
      case kDecoder:
        survey.decoder = message.get_string();
        break;
      case kField:
        survey.fields.push_back(parse_field(message.get_message()));
        break;
      case kSortedClasses:
        survey.sorted_classes = message.get_uint64();
        break;
      case kRemark:
        findings.remarks.push_back(message.get_string());
        break;
      case kWarning:
        findings.warnings.push_back(message.get_string());
        break;
      case kSampleDigest:
        survey.sample_digest = message.get_fixed64();
        break;
      case kFullName:
        survey.full_name = message.get_string();
        break;
      case kLabelName:
        survey.label = message.get_string();
        break;
      case kSchema:
        findings.schema = message.get_string();
        break;
      case kDetailName:
        findings.details.push_back({message.get_string(), ""});
        break;
      case kDetailValue:
        findings.details.back().value = message.get_string();
        break;
      case kSkipped:
        findings.skipped = message.get_uint64();
        break;
      case kFirstSkipped:
        findings.first_skipped = message.get_string();
        break;
      default:
        message.skip();
    }
  }
  return survey;
}

}  // namespace forebay
