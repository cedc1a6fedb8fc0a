#include "formats/recordio/writer.hpp"

#include <fmt/core.h>

#include "formats/recordio/framing.hpp"
#include "formats/recordio/sagemaker_record.hpp"
#include "io/local/pending_file.hpp"

namespace forebay {
namespace {

namespace fs = std::filesystem;
using protozero::pbf_writer;
using recordio::Kind;

template <class Number>
Bytes bytes_of(const std::vector<Number>& numbers) {
  return std::as_bytes(std::span(numbers));
}

// The field as a message of the type Value.
std::string sagemaker_value(const DecodedField& field, bool is_file, bool is_label) {
  using namespace sagemaker;
  std::string tensor;
  pbf_writer elements(tensor);
  const ElementType type = field.type;
  // SageMaker's built-in algorithms take only float32.
  const bool fits_float = size_of(type) <= 2 || type == ElementType::float32 ||
                          (is_label && type != ElementType::float64);
  const ValueTag kind = is_file                      ? kStrings
                        : fits_float                 ? kFloat32Tensor
                        : type == ElementType::int32 ? kInt32Tensor
                                                     : kFloat64Tensor;
  if (is_file || type == ElementType::float32) {
    add_bytes(elements, kValues, field.bytes);
  } else if (kind == kInt32Tensor) {
    const std::vector<std::int32_t> numbers = numbers_of<std::int32_t>(field);
    elements.add_packed_int32(kValues, numbers.begin(), numbers.end());
  } else if (kind == kFloat32Tensor) {
    add_bytes(elements, kValues, bytes_of(numbers_of<float>(field)));
  } else {
    add_bytes(elements, kValues, bytes_of(numbers_of<double>(field)));
  }
  if (const Shape shape = field.shape; shape.size() > 1)
    elements.add_packed_uint64(kShape, shape.begin(), shape.end());
  std::string value;
  pbf_writer(value).add_bytes(kind, tensor);
  return value;
}

Encoder protobuf_encoder(const ConvertInput& input) {
  return [roles = InputRoles(input)](auto fields, std::uint64_t /*id*/, std::string& out) {
    pbf_writer record(out);
    const auto add = [&](sagemaker::RecordTag map, std::size_t field) {
      const bool is_label = map == sagemaker::kLabels;
      std::string_view key = fields[field].name;
      if (key == sagemaker::kUsualKey && roles.main) key = "features/values";
      if (is_label || field == roles.main) key = sagemaker::kUsualKey;
      const std::string value =
          sagemaker_value(fields[field], roles.is_file(fields[field]), is_label);
      pbf_writer entry(record, map);
      entry.add_string(1, key.data(), key.size());
      entry.add_bytes(2, value);
    };
    for (const std::size_t field : roles.features) add(sagemaker::kFeatures, field);
    if (roles.label) add(sagemaker::kLabels, *roles.label);
  };
}

Encoder image_record_encoder(const ConvertInput& input) {
  const InputRoles roles = roles_for_one_feature(input, "recordio");
  require_label(roles, input, "recordio");
  if (!has_only_bytes(input, roles)) {
    input.notes.warn(
        fmt::format("recordio keeps only the bytes of {}, and neither their type nor their shape; "
                    "recordio-protobuf would keep both",
                    input.name()));
  }
  return [roles](auto fields, std::uint64_t id, std::string& out) {
    // Without a header, the data's first bytes could be taken for one.
    std::vector<float> labels{0};
    if (roles.label) {
      const DecodedField& label = fields[*roles.label];
      if (roles.is_file(label))
        throw BadRecord("its label is text", "convert to recordio-protobuf");
      labels = numbers_of<float>(label);
      if (labels.empty()) throw BadRecord("it has no label", "give it one");
    }
    const std::array header{
        labels.size() == 1
            ? recordio::ImageHeader{0, labels[0], id, 0}
            : recordio::ImageHeader{static_cast<std::uint32_t>(labels.size()), 0, id, 0}};
    out += as_text(std::as_bytes(std::span(header)));
    if (labels.size() > 1) out += as_text(bytes_of(labels));
    out += as_text(fields[roles.features[0]].bytes);
  };
}

void append_part(PendingFile& file, Kind kind, Bytes data) {
  const std::array header{recordio::Header::of(kind, data.size())};
  const std::array<std::byte, 3> padding{};
  file.append(std::as_bytes(std::span(header)));
  file.append(data);
  file.append(std::span(padding).first(round_up(data.size(), 4) - data.size()));
}

void require_recordio_size(Bytes record) {
  if (record.size() > recordio::kLongestPartBytes)
    throw BadRecord("it takes 512 MiB or more, which RecordIO cannot hold", "convert to lmdb");
}

class ProtobufWriter final : public DatasetWriter {
 public:
  explicit ProtobufWriter(const fs::path& output) : path_(output), file_(output) {}

  void add(Bytes record) override {
    require_recordio_size(record);
    append_part(file_, Kind::whole, record);
  }
  void finish(bool may_replace) override {
    file_.sync();
    file_.publish(path_, may_replace);
  }
  [[nodiscard]] std::vector<fs::path> paths() const override { return {path_}; }

 private:
  fs::path path_;
  PendingFile file_;
};

class RecordIoWriter final : public DatasetWriter {
 public:
  explicit RecordIoWriter(const fs::path& output)
      : path_(output),
        idx_path_(output.extension() == ".rec" ? fs::path(output).replace_extension(".idx")
                                               : fs::path(output) += ".idx"),
        rec_(output),
        idx_(idx_path_) {}

  void add(Bytes record) override {
    require_recordio_size(record);
    idx_.append(as_bytes(fmt::format("{}\t{}\n", records_++, rec_.size())));
    // Readers search for the magic word, so a record is split wherever its data has one.
    std::size_t start = 0;
    for (std::size_t at = 0; at + 4 <= record.size(); at += 4) {
      if (load<std::uint32_t>(&record[at]) != recordio::kMagic) continue;
      append_part(rec_, start == 0 ? Kind::first : Kind::middle, record.subspan(start, at - start));
      start = at + 4;
    }
    append_part(rec_, start == 0 ? Kind::whole : Kind::last, record.subspan(start));
  }

  void finish(bool may_replace) override {
    rec_.sync();
    idx_.sync();
    // The old .idx goes first, so that a new .rec never lies beside it.
    std::error_code absent;
    if (may_replace) fs::remove(idx_path_, absent);
    rec_.publish(path_, may_replace);
    idx_.publish(idx_path_, may_replace);
  }
  [[nodiscard]] std::vector<fs::path> paths() const override { return {path_, idx_path_}; }

 private:
  fs::path path_;
  fs::path idx_path_;
  PendingFile rec_;
  PendingFile idx_;
  std::uint64_t records_ = 0;
};

template <class Writer>
std::unique_ptr<DatasetWriter> make_writer(const fs::path& output) {
  return std::make_unique<Writer>(output);
}

}  // namespace

const OutputFormat kRecordIoOutput{"recordio", make_writer<RecordIoWriter>, image_record_encoder};

const OutputFormat kRecordIoProtobufOutput{"recordio-protobuf", make_writer<ProtobufWriter>,
                                           protobuf_encoder};

}  // namespace forebay
