#include <fmt/core.h>

#include <atomic>
#include <cmath>
#include <limits>

#include "base/encoding.hpp"
#include "formats/csv/schema.hpp"

namespace forebay::csv {
namespace {

constexpr const char* kAdviceOnChange = "the file has changed since it was indexed: open it again";

std::vector<FieldSpec> fields_of(const Schema& schema) {
  const std::size_t label_bytes = schema.label_type == LabelType::real ? 4 : 8;
  std::vector<FieldSpec> fields{
      {"label", schema.columns_of(Role::label).size() * label_bytes},
      {"continuous", schema.columns_of(Role::continuous).size() * sizeof(float)},
      {"categorical", schema.columns_of(Role::categorical).size() * sizeof(std::int64_t)}};
  std::erase_if(fields, [](const FieldSpec& field) { return field.bytes_per_record == 0; });
  return fields;
}

class RowDecoder final : public Decoder {
 public:
  RowDecoder(Schema schema, std::string dataset, Notes& notes)
      : Decoder("table", fields_of(schema)),
        schema_(std::move(schema)),
        dataset_(std::move(dataset)),
        notes_(notes),
        continuous_(schema_.columns_of(Role::continuous)),
        categorical_(schema_.columns_of(Role::categorical)) {
    for (const std::size_t column : schema_.columns_of(Role::label)) label_ = column;
  }

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    Workspace& work = workspace();
    split(as_text(record.bytes), work);
    const bool is_real = schema_.label_type == LabelType::real;
    const float real_label = label_ && is_real ? number_in(*label_, work) : 0;
    const std::int64_t whole_label = label_ && !is_real ? whole_label_in(*label_, work) : 0;
    for (std::size_t i = 0; i < continuous_.size(); ++i)
      work.numbers[i] = number_in(continuous_[i], work);
    for (std::size_t i = 0; i < categorical_.size(); ++i)
      work.ids[i] = category_id(schema_.category(text_in(categorical_[i], work), work.is_ascii));

    std::size_t field = 0;
    if (label_ && is_real)
      out.add_copy(field++, ElementType::float32, {}, std::as_bytes(std::span(&real_label, 1)));
    if (label_ && !is_real) out.add_integer(field++, whole_label);
    if (!continuous_.empty())
      out.add_flat(field++, ElementType::float32, std::as_bytes(std::span(work.numbers)));
    if (!categorical_.empty())
      out.add_flat(field, ElementType::int64, std::as_bytes(std::span(work.ids)));
    return record.bytes.size();
  }

 private:
  // A row is decoded here first, since a bad row must add no field.
  struct Workspace {
    std::vector<Cell> cells;
    std::vector<float> numbers;
    std::vector<std::int64_t> ids;
    CellBuffers buffers;
    bool is_ascii = false;
  };

  [[nodiscard]] Workspace& workspace() const {
    thread_local Workspace work;
    work.cells.resize(schema_.columns.size());
    work.numbers.resize(continuous_.size());
    work.ids.resize(categorical_.size());
    return work;
  }

  void split(std::string_view text, Workspace& work) const {
    work.is_ascii = is_ascii(text);
    const std::span cells(work.cells);
    for (const Quotes quotes : {Quotes::special, Quotes::literal}) {
      const Row row =
          split_row(text, schema_.delimiter, quotes, [&](std::size_t column, Cell cell) {
            if (column < cells.size()) cells[column] = cell;
          });
      if (row.flaw == Row::Flaw::none && row.cells >= cells.size()) return;
      if (!may_have_literal_quotes(schema_.delimiter)) break;
    }
    throw BadRecord("it is not a row of the table", kAdviceOnChange);
  }

  std::string_view text_in(std::size_t column, Workspace& work) const {
    const Cell& cell = work.cells[column];
    return work.is_ascii && !cell.is_escaped ? trimmed(cell.text) : converted(column, work);
  }

  std::string_view converted(std::size_t column, Workspace& work) const {
    if (const auto text = text_of(work.cells[column], schema_.encoding, work.buffers)) return *text;
    throw BadRecord(fmt::format("{} is not text in {}", schema_.describe(column), schema_.encoding),
                    std::string(kAdviceOnEncoding));
  }

  float number_in(std::size_t column, Workspace& work) const {
    const std::string_view text = text_in(column, work);
    if (text.empty()) return std::numeric_limits<float>::quiet_NaN();
    if (const auto count = parse_count(text)) return static_cast<float>(*count);
    const std::optional<double> number = parse_number(text, schema_.decimal);
    if (number && std::abs(*number) <= 0x1p24) return static_cast<float>(*number);
    return unusual_number(column, text, number);
  }

  float unusual_number(std::size_t column, std::string_view text,
                       std::optional<double> number) const {
    if (!number && is_missing_number(text)) return std::numeric_limits<float>::quiet_NaN();
    if (!number || !fits_float32(*number)) {
      const bool has_other_mark =
          parse_number(text, {schema_.decimal.mark == '.' ? ',' : '.'}) && !number;
      throw BadRecord(fmt::format("{} is continuous, but {} is {}", schema_.describe(column),
                                  quote(text), number ? "too large for a float32" : "not a number"),
                      has_other_mark
                          ? "set `decimal` to the mark that the file uses"
                          : "correct it, or name the column in `categorical` or `ignore`");
    }
    const auto rounded = static_cast<float>(*number);
    if (schema_.columns[column].warns_of_rounding && !has_warned_ && rounded != *number &&
        std::ranges::all_of(text, [](char digit) { return digit >= '0' && digit <= '9'; }) &&
        !has_warned_.exchange(true)) {
      notes_.warn(fmt::format(
          "{}: {} is taken as continuous, so whole numbers such as {} are rounded to float32; name "
          "it in `categorical` if they are ids, or in `continuous` to accept that",
          dataset_, schema_.describe(column), quote(text)));
    }
    return rounded;
  }

  std::int64_t whole_label_in(std::size_t column, Workspace& work) const {
    const std::string_view text = text_in(column, work);
    if (schema_.label_type == LabelType::text) {
      const std::string_view name = schema_.category(text);
      const auto found = std::ranges::lower_bound(schema_.classes, name);
      if (found != schema_.classes.end() && *found == name) return found - schema_.classes.begin();
      throw BadRecord(fmt::format("its label {} is new", quote(text)), kAdviceOnChange);
    }
    if (const auto whole = parse_whole(text, schema_.decimal)) return *whole;
    throw BadRecord(fmt::format("its label is {}, where the others are whole", quote(text)),
                    "correct it, name the column in `continuous`");
  }

  Schema schema_;
  std::string dataset_;
  Notes& notes_;
  // The columns of each field.
  std::optional<std::size_t> label_;
  std::vector<std::size_t> continuous_;
  std::vector<std::size_t> categorical_;
  mutable std::atomic<bool> has_warned_ = false;
};

}  // namespace

std::unique_ptr<Decoder> make_row_decoder(Schema schema, std::string dataset, Notes& notes) {
  return std::make_unique<RowDecoder>(std::move(schema), std::move(dataset), notes);
}

}  // namespace forebay::csv
