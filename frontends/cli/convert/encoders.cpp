#include "frontends/cli/convert/encoders.hpp"

#include <fmt/format.h>

#include <protozero/pbf_writer.hpp>

#include "forebay/error.hpp"
#include "formats/datum/datum_tags.hpp"
#include "formats/recordio/recordio_framing.hpp"
#include "formats/recordio/sagemaker_tags.hpp"
#include "formats/registry/signatures.hpp"

namespace forebay::cli {
namespace {

using protozero::pbf_writer;

// What each of a dataset's fields is for.
struct Roles {
  explicit Roles(const Dataset& dataset) : holds_arrays(dataset.format().name() == "npy") {
    const std::span<const FieldSpec> fields = dataset.decoder().fields();
    for (std::size_t field = 0; field < fields.size(); ++field) {
      const std::string& name = fields[field].name;
      if (name == dataset.survey().label) {
        label = field;
        if (fields[field].is_text) {
          throw Error(
              fmt::format("{}: its label {} is text; list its values in `classes` to number them",
                          dataset.name(), quote(name)));
        }
      } else if (name != "id" || dataset.format().name() != "recordio") {
        features.push_back(field);
      }
      if (name == "data" || name == "continuous") main = field;
    }
    if (features.size() == 1) main = features[0];
  }

  // As opposed to small numbers.
  [[nodiscard]] bool is_file(const Tensor& field, std::size_t index) const {
    return !holds_arrays && field.type() == ElementType::uint8 &&
           field.record_shape(index).size() == 1;
  }

  bool holds_arrays;
  std::optional<std::size_t> label;
  std::vector<std::size_t> features;
  std::optional<std::size_t> main;
};

// Every reader of these formats takes a record without a label for one of class 0.
void require_label(const Roles& roles, const Job& job, std::string_view format) {
  if (roles.label) return;
  const std::string cause =
      fmt::format("{}: it has no label, and each record of {} is read as having the label 0",
                  job.dataset.name(), format);
  if (job.context.options.label != "none")
    throw Error(cause + "; name one in `label`, or set that to none to write them all the same");
  job.context.notes->note(cause);
}

Roles roles_for_one_feature(const Dataset& dataset, std::string_view format) {
  Roles roles(dataset);
  if (roles.features.size() == 1) return roles;
  std::vector<std::string> names;
  for (const std::size_t field : roles.features)
    names.push_back(quote(dataset.decoder().fields()[field].name));
  throw Error(fmt::format(
      "{}: a record of {} holds one field and a label, and this has {}{}; convert to "
      "recordio-protobuf, which keeps every field; or name the `label`, or choose among them with "
      "`fields`",
      dataset.name(), format, names.empty() ? "only a label" : "", fmt::join(names, ", ")));
}

// Whether the one feature is a row of bytes, as far as the sample shows.
bool has_only_bytes(const Dataset& dataset, const Roles& roles) {
  const FieldSurvey* const seen =
      dataset.survey().field(dataset.decoder().fields()[roles.features[0]].name);
  return seen == nullptr || (seen->type == "uint8" && seen->shape.size() == 1);
}

// Real numbers may be rounded; whole ones must come through as they are.
template <class Number>
std::vector<Number> numbers_of(const Tensor& field, std::size_t index) {
  const ElementType type = field.type();
  const Bytes bytes = field.record(index);
  const char kind = traits_of(type).kind;
  if (kind == 'c')
    throw BadRecord(fmt::format("its field {} is complex", quote(field.name())),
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
        fmt::format("its field {} has {}, which the format would round", quote(field.name()),
                    whole ? fmt::to_string(*whole) : fmt::to_string(real)),
        "renumber the values");
  }
  return numbers;
}

template <class Number>
Bytes bytes_of(const std::vector<Number>& numbers) {
  return std::as_bytes(std::span(numbers));
}

void add_bytes(pbf_writer& message, protozero::pbf_tag_type tag, Bytes bytes) {
  message.add_bytes(tag, as_text(bytes).data(), bytes.size());
}

// As a Value.
std::string sagemaker_value(const Tensor& field, std::size_t index, bool is_file, bool is_label) {
  using namespace sagemaker;
  std::string tensor;
  pbf_writer elements(tensor);
  const ElementType type = field.type();
  // Its built-in algorithms take float32 alone.
  const bool fits_float = size_of(type) <= 2 || type == ElementType::float32 ||
                          (is_label && type != ElementType::float64);
  const ValueTag kind = is_file                      ? kStrings
                        : fits_float                 ? kFloat32Tensor
                        : type == ElementType::int32 ? kInt32Tensor
                                                     : kFloat64Tensor;
  if (is_file || type == ElementType::float32) {
    add_bytes(elements, kValues, field.record(index));
  } else if (kind == kInt32Tensor) {
    const std::vector<std::int32_t> numbers = numbers_of<std::int32_t>(field, index);
    elements.add_packed_int32(kValues, numbers.begin(), numbers.end());
  } else if (kind == kFloat32Tensor) {
    add_bytes(elements, kValues, bytes_of(numbers_of<float>(field, index)));
  } else {
    add_bytes(elements, kValues, bytes_of(numbers_of<double>(field, index)));
  }
  if (const Shape shape = field.record_shape(index); shape.size() > 1)
    elements.add_packed_uint64(kShape, shape.begin(), shape.end());
  std::string value;
  pbf_writer(value).add_bytes(kind, tensor);
  return value;
}

bool is_channel_count(std::int64_t length) { return length == 1 || length == 3 || length == 4; }

// Whether an array is height x width x channels. Throws Error if it could be either.
bool has_channels_last(Shape shape, std::optional<Layout> stated, const std::string& dataset) {
  if (shape.size() > 3) {
    throw Error(
        fmt::format("{}: its records are {}, and a Datum has only channels, height and width; "
                    "convert to recordio-protobuf, which keeps any shape",
                    dataset, fmt::join(shape, " x ")));
  }
  if (shape.size() < 3 || stated) return shape.size() == 3 && stated == Layout::hwc;
  if (!is_channel_count(shape[0]) || !is_channel_count(shape[2])) return is_channel_count(shape[2]);
  throw Error(fmt::format(
      "{}: its records are {}, so the channels could be first or last; set `layout` to chw or hwc",
      dataset, fmt::join(shape, " x ")));
}

template <class Element>
std::vector<Element> with_channels_first(std::span<const Element> pixels, std::size_t channels) {
  std::vector<Element> planes;
  planes.reserve(pixels.size());
  for (std::size_t channel = 0; channel < channels; ++channel) {
    for (std::size_t at = channel; at < pixels.size(); at += channels) planes.push_back(pixels[at]);
  }
  return planes;
}

// A file's bytes have no shape.
void add_datum_file(pbf_writer& datum, Bytes file) {
  add_bytes(datum, caffe::kData, file);
  datum.add_bool(caffe::kEncoded, looks_like_image(as_text(file)));
}

// A vector is channels alone, as in Caffe's own tools.
void add_datum_array(pbf_writer& datum, const Tensor& data, std::size_t index, bool is_last) {
  const Shape shape = data.record_shape(index);
  std::array<std::int64_t, 3> sides{1, 1, 1};
  std::ranges::copy(shape, sides.begin() + (shape.size() == 2 ? 1 : 0));
  if (is_last) std::rotate(sides.begin(), sides.end() - 1, sides.end());
  datum.add_int64(caffe::kChannels, sides[0]);
  datum.add_int64(caffe::kHeight, sides[1]);
  datum.add_int64(caffe::kWidth, sides[2]);
  const std::size_t interleaved = is_last ? sides[0] : 1;
  if (data.type() == ElementType::uint8) {
    add_bytes(datum, caffe::kData, with_channels_first(data.record(index), interleaved));
  } else {
    for (const float number :
         with_channels_first<float>(numbers_of<float>(data, index), interleaved))
      datum.add_float(caffe::kFloats, number);
  }
}

std::int32_t datum_label(const Tensor& label, std::size_t index) {
  const Bytes bytes = label.record(index);
  const auto whole =
      bytes.size() == size_of(label.type()) ? load_whole(label.type(), bytes.data()) : std::nullopt;
  if (whole && std::in_range<std::int32_t>(*whole)) return static_cast<std::int32_t>(*whole);
  throw BadRecord("its label is not one whole number of 32 bits, as a Datum's is",
                  "convert to recordio-protobuf");
}

}  // namespace

Encoder protobuf_encoder(const Job& job, const StoredPixels& /*pixels*/) {
  return [roles = Roles(job.dataset)](auto fields, std::size_t index, std::uint64_t /*id*/,
                                      std::string& out) {
    pbf_writer record(out);
    const auto add = [&](sagemaker::RecordTag map, std::size_t field) {
      const bool is_label = map == sagemaker::kLabels;
      std::string_view key = fields[field].name();
      if (key == sagemaker::kUsualKey && roles.main) key = "features/values";
      if (is_label || field == roles.main) key = sagemaker::kUsualKey;
      const std::string value =
          sagemaker_value(fields[field], index, roles.is_file(fields[field], index), is_label);
      pbf_writer entry(record, map);
      entry.add_string(1, key.data(), key.size());
      entry.add_bytes(2, value);
    };
    for (const std::size_t field : roles.features) add(sagemaker::kFeatures, field);
    if (roles.label) add(sagemaker::kLabels, *roles.label);
  };
}

Encoder image_record_encoder(const Job& job, const StoredPixels& /*pixels*/) {
  const Roles roles = roles_for_one_feature(job.dataset, "recordio");
  require_label(roles, job, "recordio");
  if (!has_only_bytes(job.dataset, roles)) {
    job.context.notes->warn(
        fmt::format("recordio keeps only the bytes of {}, and neither their type nor their shape; "
                    "recordio-protobuf would keep both",
                    job.dataset.name()));
  }
  return [roles](auto fields, std::size_t index, std::uint64_t id, std::string& out) {
    // Without a header, the data's first bytes could be taken for one.
    std::vector<float> labels{0};
    if (roles.label) {
      const Tensor& label = fields[*roles.label];
      if (roles.is_file(label, index))
        throw BadRecord("its label is text", "convert to recordio-protobuf");
      labels = numbers_of<float>(label, index);
      if (labels.empty()) throw BadRecord("it has no label", "give it one");
    }
    const std::array header{
        labels.size() == 1
            ? recordio::ImageHeader{0, labels[0], id, 0}
            : recordio::ImageHeader{static_cast<std::uint32_t>(labels.size()), 0, id, 0}};
    out += as_text(std::as_bytes(std::span(header)));
    if (labels.size() > 1) out += as_text(bytes_of(labels));
    out += as_text(fields[roles.features[0]].record(index));
  };
}

Encoder datum_encoder(const Job& job, const StoredPixels& pixels) {
  const Roles roles = roles_for_one_feature(job.dataset, "lmdb");
  // Files without labels need no Datum around them.
  if (roles.holds_arrays || !has_only_bytes(job.dataset, roles)) require_label(roles, job, "lmdb");
  return [roles, pixels, dataset = job.dataset.name()](auto fields, std::size_t index,
                                                       std::uint64_t /*id*/, std::string& out) {
    const Tensor& data = fields[roles.features[0]];
    if (!roles.label && roles.is_file(data, index)) {
      out += as_text(data.record(index));
      return;
    }
    pbf_writer datum(out);
    if (roles.is_file(data, index)) {
      add_datum_file(datum, data.record(index));
    } else {
      const Shape shape = data.record_shape(index);
      const bool is_last = has_channels_last(shape, pixels.layout, dataset);
      add_datum_array(datum, data, index, is_last);
      if (shape.size() == 3 && shape[is_last ? 2 : 0] == 3 && !pixels.is_bgr)
        datum.add_bool(caffe::kIsRgb, true);
    }
    if (roles.label) datum.add_int32(caffe::kLabel, datum_label(fields[*roles.label], index));
  };
}

Encoder copying_encoder() {
  return [](auto fields, std::size_t index, std::uint64_t /*id*/, std::string& out) {
    out += as_text(fields[0].record(index));
  };
}

}  // namespace forebay::cli
