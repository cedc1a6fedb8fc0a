#pragma once

#include <filesystem>
#include <protozero/pbf_writer.hpp>

#include "formats/survey/survey.hpp"

// What `convert` needs of a format that it writes. docs/commands.md has the rules.
namespace forebay {

// One field of one decoded record.
struct DecodedField {
  std::string_view name;
  ElementType type;
  Shape shape;
  Bytes bytes;
};

// What the user has said of the input's arrays of pixels.
struct StoredPixels {
  std::optional<Layout> layout;
  bool is_bgr = false;
};

// The dataset that is being converted.
struct ConvertInput {
  [[nodiscard]] const std::string& name() const { return format.files().name(); }

  const Format& format;
  std::span<const FieldSpec> fields;  // Those that each record delivers, in order.
  const Survey& survey;
  const Options& options;
  Notes& notes;
  StoredPixels pixels;
  std::vector<bool> are_texts;  // By field.
  const std::vector<std::string>& classes;
};

// Appends a record's payload to `out`. Throws BadRecord rather than change a whole number.
using Encoder =
    std::function<void(std::span<const DecodedField> fields, std::uint64_t id, std::string& out)>;

// Frames payloads into a dataset, which appears only at finish(). Failures throw Error.
class DatasetWriter {
 public:
  virtual ~DatasetWriter() = default;

  // Before the first payload.
  virtual void describe(const ConvertInput& /*input*/) {}
  // Throws BadRecord if the format cannot hold the payload.
  virtual void add(Bytes payload) = 0;
  virtual void finish(bool may_replace) = 0;
  // The files that finish() makes.
  [[nodiscard]] virtual std::vector<std::filesystem::path> paths() const = 0;
};

struct OutputFormat {
  std::string_view name;
  std::unique_ptr<DatasetWriter> (*make_writer)(const std::filesystem::path& output);
  // Throws Error if the format has no place for the input's fields.
  Encoder (*make_encoder)(const ConvertInput& input);
};

// The rest is for encoders.

// What each of the input's fields is for. The numbers are indexes of ConvertInput::fields.
struct InputRoles {
  // Throws Error if the label is text.
  explicit InputRoles(const ConvertInput& input);

  // Whether the value is a file's bytes, rather than an array of small numbers.
  [[nodiscard]] bool is_file(const DecodedField& field) const {
    return !holds_arrays && field.type == ElementType::uint8 && field.shape.size() == 1;
  }

  bool holds_arrays;
  std::optional<std::size_t> label;
  std::vector<std::size_t> features;
  std::optional<std::size_t> main;  // The feature that holds the sample itself.
};

// Throws Error unless the input has exactly one feature.
InputRoles roles_for_one_feature(const ConvertInput& input, std::string_view format);

// For a format whose readers take a missing label for class 0. Throws Error unless there is a
// label, or the option `label` is none.
void require_label(const InputRoles& roles, const ConvertInput& input, std::string_view format);

// Whether the only feature is a row of bytes, as far as the survey shows.
bool has_only_bytes(const ConvertInput& input, const InputRoles& roles);

// For float, double and int32. Reals may be rounded; throws BadRecord if an integer would be.
template <class Number>
std::vector<Number> numbers_of(const DecodedField& field);

inline void add_bytes(protozero::pbf_writer& message, protozero::pbf_tag_type tag, Bytes bytes) {
  message.add_bytes(tag, as_text(bytes).data(), bytes.size());
}

}  // namespace forebay
