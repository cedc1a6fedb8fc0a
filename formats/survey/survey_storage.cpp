#include <protozero/pbf_writer.hpp>

#include "formats/fields/wire.hpp"
#include "formats/index/index.hpp"
#include "formats/survey/survey.hpp"

namespace forebay {
namespace {

using protozero::pbf_reader;
using protozero::pbf_writer;
using Tag = protozero::pbf_tag_type;

// The stored form is a protobuf message. These call visit(tag, member) in the order of writing.
constexpr auto kEachMemberOfField = [](auto& field, auto visit) {
  visit(1, field.name);
  visit(2, field.type);
  visit(3, field.shape);
  visit(4, field.pngs_of_16_bits);
  visit(5, field.has_image_files);
  visit(6, field.has_only_text);
  visit(7, field.pngs);
  visit(8, field.pngs_of_one_channel);
};

constexpr Tag kDetailName = 7;
constexpr Tag kDetailValue = 8;    // Follows its name.
constexpr Tag kSampleDigest = 12;  // The only fixed64.
constexpr Tag kFullName = 13;

constexpr auto kEachMemberOfSurvey = [](auto& survey, auto visit) {
  visit(1, survey.decoder);
  visit(2, survey.fields);
  visit(3, survey.sorted_classes);
  visit(4, survey.findings.remarks);
  visit(11, survey.findings.warnings);
  visit(5, survey.label);
  visit(6, survey.findings.schema);
  visit(kDetailName, survey.findings.details);
  visit(9, survey.findings.skipped);
  visit(10, survey.findings.first_skipped);
  visit(kSampleDigest, survey.sample_digest);
  visit(kFullName, survey.full_name);
  visit(14, survey.findings.doubts);
  visit(15, survey.findings.classes);
  visit(16, survey.findings.left_out);
  visit(17, survey.is_bgr);
  visit(18, survey.landmarks);
  visit(19, survey.looks_shuffled);
};

struct MemberWriter {
  void operator()(Tag tag, const std::string& text) const { out.add_string(tag, text); }
  void operator()(Tag tag, bool flag) const { out.add_bool(tag, flag); }
  void operator()(Tag tag, std::int64_t number) const { out.add_sint64(tag, number); }
  void operator()(Tag tag, std::uint64_t number) const {
    tag == kSampleDigest ? out.add_fixed64(tag, number) : out.add_uint64(tag, number);
  }
  void operator()(Tag tag, const Findings::Detail& detail) const {
    out.add_string(tag, detail.name);
    out.add_string(kDetailValue, detail.value);
  }
  void operator()(Tag tag, const FieldSurvey& field) const {
    pbf_writer nested(out, tag);
    kEachMemberOfField(field, MemberWriter{nested});
  }
  template <class Item>
  void operator()(Tag tag, const std::vector<Item>& items) const {
    for (const Item& item : items) (*this)(tag, item);
  }

  pbf_writer& out;
};

// Parses a message into the members that `each_member` lists, and skips unknown tags.
template <class Value, class EachMember>
void read_members(std::string_view stored, Value& value, EachMember each_member);

void read_member(pbf_reader& in, std::string& text) { text = wire::text(in); }
void read_member(pbf_reader& in, bool& flag) { flag = wire::number(in) != 0; }
void read_member(pbf_reader& in, std::int64_t& number) {
  number = protozero::decode_zigzag64(wire::number(in));
}
void read_member(pbf_reader& in, std::uint64_t& number) {
  const bool is_fixed = in.tag() == kSampleDigest;
  wire::require(!is_fixed || in.wire_type() == protozero::pbf_wire_type::fixed64);
  number = is_fixed ? in.get_fixed64() : wire::number(in);
}
void read_member(pbf_reader& in, Findings::Detail& detail) {
  detail.name = wire::text(in);
  detail.value =
      wire::text(wire::expect(in, kDetailValue, protozero::pbf_wire_type::length_delimited));
}
void read_member(pbf_reader& in, FieldSurvey& field) {
  read_members(wire::text(in), field, kEachMemberOfField);
}
template <class Item>
void read_member(pbf_reader& in, std::vector<Item>& items) {
  read_member(in, items.emplace_back());
}

template <class Value, class EachMember>
void read_members(std::string_view stored, Value& value, EachMember each_member) {
  for (pbf_reader in = wire::read(stored); in.next();) {
    const Tag found = in.tag();
    if constexpr (std::is_same_v<Value, Survey>) wire::require(found != kDetailValue);
    bool is_known = false;
    each_member(value, [&](Tag tag, auto& member) {
      if (tag == found) read_member(in, member);
      is_known |= tag == found;
    });
    if (!is_known) in.skip();
  }
}

}  // namespace

std::string Survey::serialize() const {
  std::string stored;
  pbf_writer message(stored);
  kEachMemberOfSurvey(*this, MemberWriter{message});
  return stored;
}

std::string Survey::renamed_to(const std::string& name) {
  std::string stored;
  pbf_writer(stored).add_string(kFullName, name);
  return stored;
}

Survey Survey::parse(std::string_view stored) try {
  Survey survey;
  read_members(stored, survey, kEachMemberOfSurvey);
  return survey;
} catch (const protozero::exception&) {
  throw MalformedIndex();
}

}  // namespace forebay
