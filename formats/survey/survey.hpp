#pragma once

#include <string>
#include <vector>

#include "formats/format.hpp"

namespace forebay {

struct FieldSurvey {
  std::string name;
  std::string type;                 // "mixed" if it differed within the sample.
  std::vector<std::int64_t> shape;  // -1 for a length that differed.
  bool has_image_files = false;
  bool has_only_text = true;  // In UTF-8.
  std::uint64_t pngs = 0;
  std::uint64_t pngs_of_16_bits = 0;
  std::uint64_t pngs_of_one_channel = 0;
};

// What the scan and a sample of a dataset's records showed. It is stored with the index, so that a
// warm start reads no record to learn it.
struct Survey {
  std::string decoder;
  std::vector<FieldSurvey> fields{};
  std::string label{};  // The label's field; empty if there is none.
  // If neighbours in the file tend to share a label, an estimate of the classes; otherwise 0.
  std::uint64_t sorted_classes = 0;
  bool is_bgr = false;  // Arrays of pixels have blue first, as Caffe's have.
  Findings findings{};
  std::uint64_t sample_digest = 0;  // Of the sample's bytes and labels.
  std::string landmarks{};          // A few of the sampled records, as landmarks.hpp has them.
  std::string full_name{};          // The dataset's name, for `forebay cache ls`.
  bool looks_shuffled = false;  // As its labels show. With no label, it is neither this nor sorted.

  // Null if there is no such field.
  [[nodiscard]] const FieldSurvey* field(std::string_view name) const {
    const auto found = std::ranges::find(fields, name, &FieldSurvey::name);
    return found == fields.end() ? nullptr : &*found;
  }

  [[nodiscard]] std::string serialize() const;
  // What to append to a serialized survey, to give it another `full_name`.
  static std::string renamed_to(const std::string& name);
  static Survey parse(std::string_view stored);
};

// Each pair costs a seek before the first batch.
inline constexpr std::uint64_t kMostSurveyedPairs = 32;
// Pairs of neighbours, spread over a dataset; or all of a small one. `pairs` is 2 or more.
std::vector<std::uint64_t> paired_positions(std::uint64_t records, std::uint64_t pairs);

// Reads a few dozen pairs of neighbours, spread over the file; a pure function of the dataset and
// the options that say how to read it. `index` is sealed. Adds what it reads to `bytes_read`.
// Throws DataError, and OptionError if `label` names no field.
Survey take_survey(const Format& format, const IndexBuilder& index, Findings findings,
                   const Options& options, std::uint64_t& bytes_read);

}  // namespace forebay
