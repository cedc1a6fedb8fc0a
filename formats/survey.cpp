#include "formats/survey.hpp"

#include <fmt/core.h>

#include <map>
#include <numeric>

#include "base/checksum.hpp"
#include "forebay/error.hpp"
#include "io/extent_reader.hpp"

namespace forebay {
namespace {

// Each pair costs a seek before the first batch.
constexpr std::uint64_t kMostPairs = 32;
constexpr std::uint64_t kMostSampleBytes = 128 * kMiB;

// The field that `wanted` names; or else the one that is named as labels usually are.
std::optional<std::size_t> find_label(std::span<const FieldSpec> fields,
                                      const std::string& wanted) {
  for (const std::string& name : {wanted, std::string("label")}) {
    const auto found = std::ranges::find(fields, name, &FieldSpec::name);
    if (found != fields.end()) return found - fields.begin();
  }
  if (!wanted.empty()) return std::nullopt;
  for (const std::string_view usual :
       {"image/class/label", "label", "labels", "cls", "target", "targets", "y"}) {
    for (std::size_t field = 0; field < fields.size(); ++field) {
      // Whole words: "train_labels" and "y_train", but not "day".
      const std::string name = fmt::format("_{}_", lower_case(fields[field].name));
      if (name.find(fmt::format("_{}_", usual)) != std::string::npos) return field;
    }
  }
  return std::nullopt;
}

// Tries a decoder on the sample.
class Trial final : public FieldWriter {
 public:
  Trial(std::unique_ptr<Decoder> decoder, const std::string& label)
      : decoder_(std::move(decoder)),
        label_field_(find_label(decoder_->fields(), label)),
        fields_(decoder_->fields().size()) {
    for (std::size_t field = 0; field < fields_.size(); ++field)
      fields_[field].name = decoder_->fields()[field].name;
  }

  void take(StoredRecord record) {
    label_type_.reset();
    try {
      decoder_->decode(record, *this);
    } catch (const BadRecord&) {
      return;
    }
    ++accepted_;
    const auto label = label_type_ ? load_whole(*label_type_, label_.data()) : std::nullopt;
    if (label) labels_.push_back(*label);
  }

  [[nodiscard]] const Decoder& decoder() const { return *decoder_; }
  [[nodiscard]] std::uint64_t accepted() const { return accepted_; }
  [[nodiscard]] const std::vector<FieldSurvey>& fields() const { return fields_; }
  [[nodiscard]] std::string label() const {
    return label_field_ ? fields_[*label_field_].name : "";
  }
  [[nodiscard]] const std::vector<std::int64_t>& labels() const { return labels_; }

 private:
  std::byte* add(std::size_t field, ElementType type, Shape shape,
                 std::size_t size_bytes) override {
    FieldSurvey& seen = fields_[field];
    if (accepted_ == 0) {
      seen.type = name_of(type);
      seen.shape.assign(shape.begin(), shape.end());
    }
    if (seen.type != name_of(type)) seen.type = "mixed";
    if (seen.shape.size() != shape.size()) seen.shape = {-1};
    for (std::size_t axis = 0; axis < std::min(seen.shape.size(), shape.size()); ++axis) {
      if (seen.shape[axis] != shape[axis]) seen.shape[axis] = -1;
    }
    if (field == label_field_ && size_bytes == size_of(type)) {
      label_type_ = type;
      return label_.data();
    }
    if (size_bytes > scratch_.size()) scratch_ = map_scratch(size_bytes);
    return scratch_.data();
  }

  std::unique_ptr<Decoder> decoder_;
  std::optional<std::size_t> label_field_;
  std::vector<FieldSurvey> fields_;
  Mapping scratch_;
  std::array<std::byte, 16> label_{};
  std::optional<ElementType> label_type_;  // If the record in hand has one number as its label.
  std::uint64_t accepted_ = 0;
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

// Pairs of neighbours; all of a small dataset.
std::vector<Extent> choose_pairs(const IndexBuilder& index, std::uint64_t source_bytes) {
  const std::uint64_t records = index.records();
  const std::uint64_t affordable = kMostSampleBytes / (2 * source_bytes / records + 1);
  const std::uint64_t pairs = std::clamp<std::uint64_t>(affordable, 2, kMostPairs);
  std::vector<Extent> sample;
  for (std::uint64_t i = 0; i < std::min(records, 2 * pairs); ++i) {
    sample.push_back(
        index.extent_at(records <= 2 * pairs ? i : i / 2 * (records - 2) / (pairs - 1) + i % 2));
  }
  return sample;
}

// Records that can only be bytes have nothing else to show, so this reads little.
std::uint64_t digest_of_starts(const Source& source, const IndexBuilder& index,
                               std::uint64_t& bytes_read) {
  const std::uint64_t count = std::min<std::uint64_t>(index.records(), 4);
  ExtentReader reader(source, 4 * count * kPageBytes);
  std::uint64_t digest = 0;
  reader.read(
      count,
      [&](std::uint64_t i) {
        const Extent record = index.extent_at(i * index.records() / count);
        return Extent{record.offset, std::min(record.size, kPageBytes)};
      },
      [&](std::uint64_t /*i*/, Bytes start) { digest = checksum(start, digest); });
  bytes_read += reader.bytes_read();
  return digest;
}

void require_label(const Format& format, const Survey& survey, const std::string& wanted) {
  if (wanted.empty() || !survey.label.empty()) return;
  std::string names;
  for (const FieldSurvey& field : survey.fields)
    names += (names.empty() ? "" : ", ") + quote(field.name);
  throw OptionError(fmt::format("label: {} has no field {}; it has {}", format.files().name(),
                                quote(wanted), names));
}

}  // namespace

Survey take_survey(const Format& format, const IndexBuilder& index, Findings findings,
                   const Options& options, std::uint64_t& bytes_read) {
  Trial raw(format.raw_decoder(findings.schema), "");
  std::unique_ptr<Decoder> decoder = format.decoder_for(findings.schema, options);
  Survey survey{.decoder = std::string(raw.decoder().name()),
                .fields = {{"data", "uint8", {-1}}},
                .findings = std::move(findings),
                .full_name = format.files().full_name()};
  if (!decoder) {
    survey.sample_digest = digest_of_starts(format.source(), index, bytes_read);
    return survey;
  }
  Trial parsed(std::move(decoder), options.label == "none" ? "" : options.label);

  std::vector<Extent> sample = choose_pairs(index, format.source().size());
  // Keys such as __len__ sort to one end, wherever their values lie in the file.
  const std::size_t paired = sample.size();
  if (paired < index.records())
    sample.insert(sample.end(), index.ends().begin(), index.ends().end());
  const std::uint64_t largest = std::ranges::max(sample, {}, &Extent::size).size;
  ExtentReader reader(format.source(), std::max(8 * kMiB, ExtentReader::buffer_bytes_for(largest)));
  reader.read(
      sample.size(), [&](std::uint64_t i) { return sample[i]; },
      [&](std::uint64_t i, Bytes bytes) {
        survey.sample_digest = checksum(bytes, survey.sample_digest);
        for (Trial* trial : {&raw, &parsed}) trial->take({bytes, sample[i].offset});
      });
  bytes_read += reader.bytes_read();

  survey.sample_digest = checksum(std::as_bytes(std::span(parsed.labels())), survey.sample_digest);

  const bool is_mostly = 2 * parsed.accepted() >= sample.size();
  const bool is_parsed = parsed.decoder().basis() == Decoder::Basis::format ||
                         parsed.accepted() == sample.size() ||
                         (is_mostly && options.on_error == OnError::skip);
  if (!is_parsed && is_mostly) {
    survey.findings.remarks.push_back(
        fmt::format("only {} of {} sampled records are of the kind {}, so none is parsed as such; "
                    "set `on-error` to skip to parse those and leave out the rest",
                    parsed.accepted(), sample.size(), parsed.decoder().name()));
  }
  const Trial& chosen = is_parsed ? parsed : raw;
  survey.decoder = chosen.decoder().name();
  survey.fields = chosen.fields();
  if (options.label == "none") return survey;
  survey.label = chosen.label();
  require_label(format, survey, options.label);
  // A gap would put the pairs out of step.
  if (chosen.labels().size() >= paired) {
    survey.sorted_classes =
        count_sorted_classes(std::span(chosen.labels()).first(paired), index.records());
  }
  return survey;
}

}  // namespace forebay
