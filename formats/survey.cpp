#include "formats/survey.hpp"

#include <fmt/core.h>

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <map>
#include <numeric>

#include "io/extent_reader.hpp"

namespace forebay {
namespace {

// Each pair costs a seek before the first batch.
constexpr std::uint64_t kMostPairs = 32;
constexpr std::uint64_t kMostSampleBytes = 128 * kMiB;

// The stored form is a protobuf message with these field numbers.
enum SurveyTag : protozero::pbf_tag_type { kDecoder = 1, kField, kSortedClasses, kRemark };
enum FieldTag : protozero::pbf_tag_type { kName = 1, kType, kLength };

// Tries one decoder on the sample.
class Trial final : public FieldWriter {
 public:
  explicit Trial(const Decoder& decoder) : decoder_(&decoder) {}

  // `scratch` holds any field of any record.
  void take(std::span<const std::byte> record, std::byte* scratch) {
    scratch_ = scratch;
    if (decoder_->decode(record, *this)) ++accepted_;
  }

  [[nodiscard]] const Decoder& decoder() const { return *decoder_; }
  [[nodiscard]] std::uint64_t accepted() const { return accepted_; }
  [[nodiscard]] const std::vector<FieldSurvey>& fields() const { return fields_; }
  [[nodiscard]] const std::vector<std::int64_t>& labels() const { return labels_; }

 private:
  std::byte* add(std::size_t field, ElementType type, std::span<const std::int64_t> shape,
                 std::size_t /*size_bytes*/) override {
    const std::string_view name = decoder_->fields()[field].name;
    if (accepted_ == 0) {
      fields_.resize(decoder_->fields().size());
      fields_[field] = {
          std::string(name), std::string(name_of(type)), {shape.begin(), shape.end()}};
    }
    FieldSurvey& seen = fields_[field];
    if (seen.type != name_of(type)) seen.type = "mixed";
    if (seen.shape.size() != shape.size()) seen.shape = {-1};
    for (std::size_t axis = 0; axis < std::min(seen.shape.size(), shape.size()); ++axis) {
      if (seen.shape[axis] != shape[axis]) seen.shape[axis] = -1;
    }
    const bool is_label = name == "label" && type == ElementType::int64 && shape.empty();
    return is_label ? reinterpret_cast<std::byte*>(&labels_.emplace_back()) : scratch_;
  }

  const Decoder* decoder_;
  std::byte* scratch_ = nullptr;
  std::uint64_t accepted_ = 0;
  std::vector<FieldSurvey> fields_;
  std::vector<std::int64_t> labels_;
};

// `labels` are those of pairs of neighbours.
std::uint64_t count_sorted_classes(std::span<const std::int64_t> labels, std::uint64_t records) {
  std::map<std::int64_t, double> shares;
  for (const std::int64_t label : labels) shares[label] += 1 / static_cast<double>(labels.size());
  if (shares.size() < 2) return 0;

  // Sorted, if neighbours agree at least halfway from chance to always.
  double by_chance = 0;
  for (const auto& [label, share] : shares) by_chance += share * share;
  double agreeing = 0;
  for (std::size_t i = 0; i + 1 < labels.size(); i += 2) {
    if (labels[i] == labels[i + 1]) agreeing += 2 / static_cast<double>(labels.size());
  }
  if (agreeing < (1 + by_chance) / 2) return 0;

  // A sample misses most of many classes, but classes are nearly always numbered in steps.
  const auto lowest = static_cast<std::uint64_t>(shares.begin()->first);
  std::uint64_t step = 0;
  std::uint64_t range = 0;
  for (const auto& [label, share] : shares) {
    range = static_cast<std::uint64_t>(label) - lowest;
    step = std::gcd(step, range);
  }
  const std::uint64_t steps = range / std::max<std::uint64_t>(step, 1);
  return steps < records ? steps + 1 : shares.size();
}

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
  for (const std::string& remark : remarks) message.add_string(kRemark, remark);
  return stored;
}

Survey Survey::parse(std::string_view stored) {
  Survey survey;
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
        survey.remarks.push_back(message.get_string());
        break;
      default:
        message.skip();
    }
  }
  return survey;
}

Survey take_survey(const Format& format, const IndexBuilder& index, std::uint64_t& bytes_read) {
  const std::vector<const Decoder*> decoders = format.decoders();
  // Records that can only be bytes have nothing to show.
  if (decoders.size() == 1)
    return {.decoder = std::string(decoders[0]->name()), .fields = {}, .remarks = {}};

  const std::uint64_t records = index.records();
  const std::uint64_t affordable = kMostSampleBytes / (2 * format.source().size() / records + 1);
  const std::uint64_t pairs = std::clamp<std::uint64_t>(affordable, 2, kMostPairs);
  std::vector<Extent> sample;
  for (std::uint64_t i = 0; i < std::min(records, 2 * pairs); ++i) {
    sample.push_back(
        index.extent_at(records <= 2 * pairs ? i : i / 2 * (records - 2) / (pairs - 1) + i % 2));
  }
  // Keys such as __len__ sort to one end, wherever their values lie in the file.
  const std::size_t paired = sample.size();
  if (paired < records) sample.insert(sample.end(), index.ends().begin(), index.ends().end());
  const std::uint64_t largest = std::ranges::max(sample, {}, &Extent::size).size;

  std::vector<Trial> trials;
  trials.reserve(decoders.size());
  for (const Decoder* decoder : decoders) trials.emplace_back(*decoder);
  const Mapping scratch = map_scratch(largest + kPageBytes);
  ExtentReader reader(format.source(), std::max(8 * kMiB, ExtentReader::buffer_bytes_for(largest)));
  reader.read(
      sample.size(), [&](std::uint64_t i) { return sample[i]; },
      [&](std::uint64_t, std::span<const std::byte> record) {
        for (Trial& trial : trials) trial.take(record, scratch.data());
      });
  bytes_read += reader.bytes_read();

  Survey survey;
  auto trial = trials.begin();
  for (; trial->accepted() < sample.size(); ++trial) {
    if (2 * trial->accepted() < sample.size()) continue;
    survey.remarks.push_back(
        fmt::format("only {} of {} sampled records are of the kind {}, so none is parsed as such",
                    trial->accepted(), sample.size(), trial->decoder().name()));
  }
  survey.decoder = trial->decoder().name();
  survey.fields = trial->fields();
  const std::span<const std::int64_t> labels = trial->labels();
  survey.sorted_classes =
      count_sorted_classes(labels.first(std::min(paired, labels.size())), records);
  return survey;
}

}  // namespace forebay
