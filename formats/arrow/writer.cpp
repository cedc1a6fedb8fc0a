#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/io/file.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/writer.h>
#include <unistd.h>

#include <numeric>

#include "base/units.hpp"
#include "formats/arrow/plugin.hpp"

namespace forebay::table {
namespace {

// In the order of ElementType, up to the complex ones.
std::shared_ptr<arrow::DataType> arrow_type_of(ElementType type) {
  const std::array types{arrow::uint8(),  arrow::int64(),  arrow::float32(), arrow::boolean(),
                         arrow::int8(),   arrow::int16(),  arrow::int32(),   arrow::uint16(),
                         arrow::uint32(), arrow::uint64(), arrow::float16(), arrow::float64()};
  return types.at(static_cast<std::size_t>(type));
}

// The values of one column, until they are written.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(Leaf leaf) : leaf_(std::move(leaf)) { clear(); }

  std::byte* add(Shape shape, std::size_t size_bytes) {
    const bool is_null = shape.empty() && size_bytes == 0;
    check(is_valid_.Append(!is_null));
    if (offsets_.empty()) size_bytes = size_of(leaf_.type.element);
    for (std::int64_t count = 1, level = 0; std::vector<std::int32_t> & offsets : offsets_) {
      const std::int64_t length = is_null ? 0 : shape[level++];
      for (std::int64_t list = 0; list < count; ++list)
        offsets.push_back(static_cast<std::int32_t>(offsets.back() + length));
      count *= length;
    }
    items_.resize(items_.size() + size_bytes);
    return reinterpret_cast<std::byte*>(items_.data() + items_.size() - size_bytes);
  }

  std::shared_ptr<arrow::Array> finish() {
    const LeafType& type = leaf_.type;
    std::shared_ptr<arrow::ArrayData> data;
    if (type.item != LeafType::Item::number) {
      data = arrow::ArrayData::Make(
          type.item == LeafType::Item::text ? arrow::utf8() : arrow::binary(),
          std::ssize(offsets_[0]) - 1,
          {nullptr, arrow::Buffer::FromVector(offsets_[0]),
           arrow::Buffer::FromString(std::move(items_))});
    } else {
      data = numbers();
      for (std::size_t level = offsets_.size(); level-- > 0;) {
        data =
            arrow::ArrayData::Make(arrow::list(data->type), std::ssize(offsets_[level]) - 1,
                                   {nullptr, arrow::Buffer::FromVector(offsets_[level])}, {data});
      }
    }
    data->buffers[0] = checked(is_valid_.Finish());
    data->null_count = arrow::kUnknownNullCount;
    std::shared_ptr<arrow::Array> array = arrow::MakeArray(data);
    clear();
    if (!leaf_.is_media) return array;
    return checked(arrow::StructArray::Make(
        {array, checked(arrow::MakeArrayOfNull(arrow::utf8(), array->length()))},
        std::vector<std::string>{"bytes", "path"}));
  }

 private:
  void clear() {
    items_.clear();
    offsets_.assign(leaf_.type.levels(), {0});
  }

  std::shared_ptr<arrow::ArrayData> numbers() {
    const ElementType element = leaf_.type.element;
    const auto count = static_cast<std::int64_t>(items_.size() / size_of(element));
    if (element != ElementType::boolean) {
      return arrow::ArrayData::Make(arrow_type_of(element), count,
                                    {nullptr, arrow::Buffer::FromString(std::move(items_))});
    }
    arrow::BooleanBuilder bits(memory_pool());
    check(bits.AppendValues(reinterpret_cast<const std::uint8_t*>(items_.data()), count));
    return checked(bits.Finish())->data();
  }

  Leaf leaf_;
  std::string items_;
  std::vector<std::vector<std::int32_t>> offsets_;  // By level.
  arrow::TypedBufferBuilder<bool> is_valid_{memory_pool()};
};

class ParquetWriter final : public TableWriter {
 public:
  ParquetWriter(int fd, const std::vector<Leaf>& columns, const std::string& features)
      : file_(checked(arrow::io::FileOutputStream::Open(::dup(fd)))) {
    parquet::WriterProperties::Builder properties;
    properties.memory_pool(memory_pool())->compression(parquet::Compression::SNAPPY);
    // A page is closed only between batches, so small ones keep pages of images near 1 MB.
    properties.enable_write_page_index()->enable_page_checksum()->write_batch_size(16);
    arrow::FieldVector fields;
    for (const Leaf& leaf : columns) {
      fields.push_back(arrow::field(leaf.type.name, columns_.emplace_back(leaf).finish()->type()));
      if (!leaf.is_media) continue;
      const std::string path = leaf.type.name + ".bytes";
      properties.compression(path, parquet::Compression::UNCOMPRESSED)->disable_dictionary(path);
    }
    schema_ = arrow::schema(fields, arrow::key_value_metadata({"huggingface"}, {features}));
    writer_ = checked(parquet::arrow::FileWriter::Open(
        *schema_, memory_pool(), file_, properties.build(),
        parquet::ArrowWriterProperties::Builder().store_schema()->build()));
  }

  std::byte* add(std::size_t field, ElementType /*type*/, Shape shape,
                 std::size_t size_bytes) override {
    pending_bytes_ += size_bytes + sizeof(std::int32_t);
    return columns_[field].add(shape, size_bytes);
  }
  void end_row() override {
    constexpr std::uint64_t kRowGroupBytes = 32 * kMiB;
    if (pending_bytes_ >= kRowGroupBytes) write_row_group();
  }
  void finish() override {
    if (pending_bytes_ > 0) write_row_group();
    check(writer_->Close());
    check(file_->Close());
  }

 private:
  void write_row_group() {
    arrow::ArrayVector arrays;
    for (ColumnBuilder& column : columns_) arrays.push_back(column.finish());
    check(writer_->WriteTable(*arrow::Table::Make(schema_, arrays), arrays[0]->length()));
    pending_bytes_ = 0;
  }

  std::shared_ptr<arrow::io::FileOutputStream> file_;
  std::vector<ColumnBuilder> columns_;
  std::shared_ptr<arrow::Schema> schema_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  std::uint64_t pending_bytes_ = 0;
};

}  // namespace

std::unique_ptr<TableWriter> open_parquet_writer(int fd, const std::vector<Leaf>& columns,
                                                 const std::string& features) {
  return std::make_unique<ParquetWriter>(fd, columns, features);
}

}  // namespace forebay::table
