#include "formats/table/writer.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "formats/fields/row.hpp"
#include "formats/table/arrow_api.hpp"
#include "io/local/pending_file.hpp"

namespace forebay::table {
namespace {

std::vector<Leaf> columns_for(const ConvertInput& input) {
  const FieldSurvey bytes{"data", "uint8", {-1}};
  std::vector<Leaf> columns;
  for (std::size_t number = 0; number < input.fields.size(); ++number) {
    const FieldSpec& field = input.fields[number];
    const FieldSurvey* const surveyed =
        input.options.raw ? nullptr : input.survey.field(field.name);
    const FieldSurvey& seen = surveyed != nullptr ? *surveyed : bytes;
    const std::optional<ElementType> element = element_named(seen.type);
    if (!element || traits_of(*element).kind == 'c') {
      throw Error(fmt::format(
          "{}: its field {} is {}, which Parquet has no type for; leave it out of `fields`",
          input.name(), quote(field.name), seen.type));
    }
    Leaf& leaf = columns.emplace_back(Leaf{{field.name}});
    leaf.type.element = *element;
    if (seen.type == "uint8" && seen.shape.size() == 1 && input.format.name() != "npy") {
      leaf.type.item = input.are_texts[number] ? LeafType::Item::text : LeafType::Item::bytes;
      leaf.is_media = seen.has_image_files;
    } else {
      leaf.type.lists.assign(seen.shape.size(), LeafType::kAnyLength);
    }
  }
  return columns;
}

// `datasets` finds the other columns' features from their types.
std::string features_for(std::span<const Leaf> columns, const ConvertInput& input) {
  nlohmann::json features = nlohmann::json::object();
  for (const Leaf& leaf : columns) {
    const std::string& name = leaf.type.name;
    if (leaf.is_media) features[name] = {{"_type", "Image"}};
    if (name == input.survey.label && !input.classes.empty() && leaf.type.levels() == 0)
      features[name] = {{"_type", "ClassLabel"}, {"names", input.classes}};
  }
  return nlohmann::json{{"info", {{"features", features}}}}.dump(
      -1, ' ', false, nlohmann::json::error_handler_t::replace);
}

class ParquetOutput final : public DatasetWriter {
 public:
  explicit ParquetOutput(const std::filesystem::path& output) : path_(output), file_(output) {}

  void describe(const ConvertInput& input) override {
    columns_ = columns_for(input);
    const ArrowLibrary& library = arrow_library(path_.string());
    guarded([&] {
      writer_ = library.open_writer(file_.fd(), columns_, features_for(columns_, input));
    });
  }
  void add(Bytes row) override {
    read_row(row, columns_.size(), [&](auto... field) { writer_->add_copy(field...); });
    guarded([&] { writer_->end_row(); });
  }
  void finish(bool may_replace) override {
    guarded([&] { writer_->finish(); });
    file_.sync();
    file_.publish(path_, may_replace);
  }
  [[nodiscard]] std::vector<std::filesystem::path> paths() const override { return {path_}; }

 private:
  template <class Action>
  void guarded(Action action) try {
    action();
  } catch (const std::runtime_error& error) {
    throw Error(fmt::format("{}: cannot write it: {}; check that its disk has room", path_.string(),
                            error.what()));
  }

  std::filesystem::path path_;
  PendingFile file_;
  std::vector<Leaf> columns_;
  std::unique_ptr<TableWriter> writer_;
};

Encoder make_row_encoder(const ConvertInput& input) {
  return [columns = columns_for(input), row = RowWriter()](
             std::span<const DecodedField> fields, std::uint64_t /*id*/, std::string& out) mutable {
    row.clear();
    for (std::size_t number = 0; number < fields.size(); ++number) {
      const DecodedField& field = fields[number];
      const LeafType& type = columns[number].type;
      const bool fits = field.type == type.element && field.shape.size() == type.levels();
      if (field.bytes.empty() && !fits) {
        row.add_null(number, type.element);
      } else if (fits && field.bytes.size() < kGiB) {
        row.add_copy(number, field.type, field.shape, field.bytes);
      } else {
        throw BadRecord(
            fmt::format("its field {} has another type or other axes than the rest, or takes 1 GiB",
                        quote(field.name)),
            "store all alike, convert to tar");
      }
    }
    out += as_text(row.bytes());
  };
}

}  // namespace
}  // namespace forebay::table

namespace forebay {

const OutputFormat kParquetOutput{
    "parquet",
    [](const std::filesystem::path& output) -> std::unique_ptr<DatasetWriter> {
      return std::make_unique<table::ParquetOutput>(output);
    },
    table::make_row_encoder};

}  // namespace forebay
