#include "formats/survey/survey.hpp"

#include "base/checksum.hpp"
#include "base/encoding.hpp"
#include "base/options/table.hpp"
#include "formats/datum/datum.hpp"
#include "formats/fields/image_header.hpp"
#include "formats/fields/label.hpp"
#include "formats/survey/field_choice.hpp"
#include "formats/survey/landmarks.hpp"
#include "formats/survey/sortedness.hpp"
#include "io/extent_reader.hpp"

namespace forebay {
namespace {

constexpr std::uint64_t kLandmarks = 8;
constexpr std::uint64_t kMostSampleBytes = 128 * kMiB;
constexpr std::uint64_t kMostBytesOfSmallTable = 2 * kMiB;

void look_at(std::string_view value, FieldSurvey& seen) {
  const auto is_control = [](char byte) {
    return byte >= 0 && byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r';
  };
  seen.has_image_files |= looks_like_image(value);
  seen.pngs += value.starts_with("\x89PNG") ? 1 : 0;
  seen.pngs_of_16_bits += is_png_of_16_bits(value) ? 1 : 0;
  seen.pngs_of_one_channel += is_png_of_one_channel(value) ? 1 : 0;
  seen.has_only_text =
      seen.has_only_text && std::ranges::none_of(value, is_control) && is_utf8(value);
}

// Tries a decoder on the sample.
class DecoderTrial final : public FieldWriter {
 public:
  DecoderTrial(std::unique_ptr<Decoder> decoder, std::optional<std::size_t> label_field)
      : decoder_(std::move(decoder)),
        label_field_(label_field),
        fields_(decoder_->fields().size()) {
    for (std::size_t field = 0; field < fields_.size(); ++field)
      fields_[field].name = decoder_->fields()[field].name;
  }

  void take(StoredRecord record) {
    label_type_.reset();
    try {
      decoder_->decode(record, *this);
    } catch (const IncompleteRecord&) {
      ++accepted_;
      return;
    } catch (const BadRecord&) {
      return;
    }
    look_at_latest();
    ++accepted_;
    const auto label = label_type_ ? load_whole(*label_type_, label_.data()) : std::nullopt;
    if (label) labels_.push_back(*label);
  }

  // Call after the `records` of a pair. One that lacks a label would misalign all later pairs.
  void end_pair(std::size_t records) {
    const auto own = std::span(labels_).subspan(std::exchange(pair_start_, labels_.size()));
    if (own.size() == records) pairs_.insert(pairs_.end(), own.begin(), own.end());
  }

  [[nodiscard]] const Decoder& decoder() const { return *decoder_; }
  [[nodiscard]] std::uint64_t accepted() const { return accepted_; }
  // What the sample did not show is as the format states it.
  [[nodiscard]] std::vector<FieldSurvey> fields() const {
    std::vector<FieldSurvey> all = fields_;
    for (std::size_t field = 0; field < all.size(); ++field) {
      const std::optional<StatedType>& stated = decoder_->fields()[field].stated;
      if (stated && all[field].type.empty()) {
        all[field] = {all[field].name, std::string(name_of(stated->type)), stated->shape,
                      stated->is_image};
      }
    }
    return all;
  }
  [[nodiscard]] std::string label() const {
    return label_field_ ? fields_[*label_field_].name : "";
  }
  [[nodiscard]] const std::vector<std::int64_t>& labels() const { return labels_; }
  [[nodiscard]] const std::vector<std::int64_t>& paired_labels() const { return pairs_; }

 private:
  std::byte* add(std::size_t field, ElementType type, Shape shape,
                 std::size_t size_bytes) override {
    look_at_latest();
    if (size_bytes == 0 && shape.empty()) return label_.data();  // A null shows nothing.
    FieldSurvey& seen = fields_[field];
    if (seen.type.empty()) {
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
    latest_ = {&seen, {scratch_.data(), size_bytes}};
    return scratch_.data();
  }

  // The decoder writes a value after add() returns, so the value is inspected one call later.
  void look_at_latest() {
    const auto [seen, value] = std::exchange(latest_, {});
    if (seen != nullptr) look_at(as_text(value), *seen);
  }

  std::unique_ptr<Decoder> decoder_;
  std::optional<std::size_t> label_field_;
  std::vector<FieldSurvey> fields_;
  Mapping scratch_;
  std::pair<FieldSurvey*, Bytes> latest_{};
  std::array<std::byte, 16> label_{};
  std::optional<ElementType> label_type_;  // Set if the current record's label is one number.
  std::uint64_t accepted_ = 0;
  std::vector<std::int64_t> labels_;
  std::size_t pair_start_ = 0;  // In `labels_`.
  std::vector<std::int64_t> pairs_;
};

std::vector<Extent> choose_pairs(const IndexBuilder& index, std::uint64_t source_bytes) {
  const std::uint64_t records = index.records();
  const std::uint64_t affordable = kMostSampleBytes / (2 * source_bytes / records + 1);
  const std::uint64_t pairs = std::clamp<std::uint64_t>(affordable, 2, kMostSurveyedPairs);
  std::vector<Extent> sample;
  for (const std::uint64_t position : paired_positions(records, pairs))
    sample.push_back(index.extent_at(position));
  return sample;
}

// For records that have no decoder. Reads only the starts of a few.
void survey_heads(const Format& format, const IndexBuilder& index, Survey& survey,
                  std::uint64_t& bytes_read) {
  const std::uint64_t count = std::min<std::uint64_t>(index.records(), 4);
  const auto record_at = [&](std::uint64_t i) {
    return index.extent_at(i * index.records() / count);
  };
  ExtentReader reader(format.source(), 4 * count * kPageBytes);
  reader.read(
      count,
      [&](std::uint64_t i) {
        const Extent record = record_at(i);
        return Extent{record.offset, std::min(record.size, kPageBytes)};
      },
      [&](std::uint64_t i, Bytes start) {
        add_landmark(format, record_at(i).offset, start, survey.landmarks);
        survey.sample_digest = checksum(start, survey.sample_digest);
        look_at(as_text(start), survey.fields[0]);
      });
  bytes_read += reader.bytes_read();
}

// The field whose values go into the digest, even if the option `label` is none.
std::optional<std::size_t> label_to_sample(const Format& format, const Decoder& decoder,
                                           const Options& options) {
  const std::optional<std::size_t> stated =
      format.has_columns() ? std::nullopt : find_field(decoder.fields(), options.label);
  return stated ? stated : usual_label(decoder.fields(), options);
}

void require_label(const Format& format, const Decoder& decoder, std::string_view found,
                   const std::string& wanted) {
  if (!is_one_of(wanted, {"", "none", found}) && !format.has_columns())
    fail_on_unknown_field("label", wanted, decoder, format);
}

// The minority that does not parse are bad records. In version 1, one such record made all
// records plain bytes.
bool has_passed(const DecoderTrial& trial, std::size_t records, const Options& options) {
  const bool needs_all = reads_as_version_1(options) && options.on_error == OnError::fail;
  return trial.decoder().basis() == Decoder::Basis::format ||
         (needs_all ? 1 : 2) * trial.accepted() >= records;
}

}  // namespace

std::vector<std::uint64_t> paired_positions(std::uint64_t records, std::uint64_t pairs) {
  std::vector<std::uint64_t> positions;
  for (std::uint64_t i = 0; i < std::min(records, 2 * pairs); ++i)
    positions.push_back(records <= 2 * pairs ? i : i / 2 * (records - 2) / (pairs - 1) + i % 2);
  return positions;
}

Survey take_survey(const Format& format, const IndexBuilder& index, Findings findings,
                   const Options& options, std::uint64_t& bytes_read) {
  DecoderTrial raw(format.raw_decoder(), std::nullopt);
  std::unique_ptr<Decoder> decoder = make_parser(format, findings.schema, options);
  Survey survey{.decoder = std::string(raw.decoder().name()),
                .fields = {{"data", "uint8", {-1}}},
                .findings = std::move(findings),
                .full_name = format.files().full_name()};
  if (!decoder) {
    survey_heads(format, index, survey, bytes_read);
    require_label(format, raw.decoder(), "", options.label);
    return survey;
  }
  const std::optional<std::size_t> label = label_to_sample(format, *decoder, options);
  DecoderTrial parsed(std::move(decoder), label);

  // Opening a large table reads its footers, and no column but the label's.
  const bool is_framed = format.frame_decoder() != nullptr;
  const bool is_sparing =
      format.is_computed() || (is_framed && format.source().size() > kMostBytesOfSmallTable);
  std::vector<Extent> sample;
  if (!is_sparing || label) sample = choose_pairs(index, is_sparing ? 0 : format.source().size());
  if (is_framed) survey.sample_digest = checksum(survey.findings.schema);
  // Keys such as __len__ sort to one end, wherever their values lie in the file.
  const std::size_t paired = sample.size();
  if (paired < index.records() && !is_sparing)
    sample.insert(sample.end(), index.ends().begin(), index.ends().end());
  std::uint64_t buffer_bytes = 8 * kMiB;
  for (const Extent record : sample)
    buffer_bytes = std::max(buffer_bytes, ExtentReader::buffer_bytes_for(record.size));
  const auto reader = format.open_records(buffer_bytes, is_sparing ? parsed.label() : "");
  reader->read(
      sample.size(), [&](std::uint64_t i) { return sample[i]; },
      [&](std::uint64_t i, Bytes bytes) {
        survey.sample_digest = checksum(bytes, survey.sample_digest);
        if (i % divide_up(sample.size(), kLandmarks) == 0)
          add_landmark(format, sample[i].offset, bytes, survey.landmarks);
        for (DecoderTrial* trial : {&raw, &parsed}) {
          trial->take({bytes, sample[i].offset});
          if (i < paired && (i % 2 == 1 || i + 1 == paired)) trial->end_pair(i % 2 + 1);
        }
        survey.is_bgr |= parsed.decoder().name() == kDatumDecoderName && is_bgr_datum(bytes);
      });
  bytes_read += reader->bytes_read();

  survey.sample_digest = checksum(std::as_bytes(std::span(parsed.labels())), survey.sample_digest);

  const DecoderTrial& chosen = has_passed(parsed, sample.size(), options) ? parsed : raw;
  survey.decoder = chosen.decoder().name();
  survey.fields = chosen.fields();
  if (options.label == "none") return survey;
  survey.label = chosen.label();
  require_label(format, chosen.decoder(), survey.label, options.label);
  if (2 * chosen.paired_labels().size() >= paired) {
    const Sortedness sortedness(chosen.paired_labels(), index.records());
    survey.sorted_classes = sortedness.classes;
    survey.looks_shuffled = sortedness.is_shuffled;
  }
  return survey;
}

}  // namespace forebay
