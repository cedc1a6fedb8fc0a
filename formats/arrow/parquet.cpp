#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/page_index.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#include "base/units.hpp"
#include "formats/arrow/plugin.hpp"

namespace forebay::table {
namespace {

parquet::ReaderProperties reader_properties() {
  parquet::ReaderProperties properties(memory_pool());
  properties.set_page_checksum_verification(true);
  return properties;
}

std::shared_ptr<arrow::Schema> schema_of(const parquet::FileMetaData& footer) {
  std::shared_ptr<arrow::Schema> schema;
  check(parquet::arrow::FromParquetSchema(footer.schema(), parquet::ArrowReaderProperties(),
                                          footer.key_value_metadata(), &schema));
  return schema;
}

// The bytes of a chunk's strings, or a guess.
std::uint64_t string_bytes_of(const parquet::ColumnChunkMetaData& column) {
  const auto sizes = column.size_statistics();
  if (sizes && sizes->unencoded_byte_array_data_bytes)
    return sizes->unencoded_byte_array_data_bytes.value_or(0);
  // A dictionary hides their sizes. The lowest and the highest string are a sample of them.
  const auto range = column.encoded_statistics();
  const std::uint64_t usual = range ? std::max(range->min().size(), range->max().size()) : 0;
  const std::uint64_t stored = column.total_uncompressed_size();
  const std::uint64_t values = column.num_values();
  return stored < 8 * values ? stored + values * std::max<std::uint64_t>(usual, 8) : stored;
}

std::uint64_t pages_with_dictionary(const parquet::ColumnChunkMetaData& column) {
  if (column.encoding_stats().empty()) return ~std::uint64_t{0};
  std::uint64_t pages = 0;
  for (const parquet::PageEncodingStats& kind : column.encoding_stats()) {
    const bool is_coded = kind.encoding == parquet::Encoding::RLE_DICTIONARY ||
                          kind.encoding == parquet::Encoding::PLAIN_DICTIONARY;
    if (is_coded && kind.page_type != parquet::PageType::DICTIONARY_PAGE) pages += kind.count;
  }
  return pages;
}

class ParquetFile final : public TableFile {
 public:
  explicit ParquetFile(const std::shared_ptr<arrow::io::RandomAccessFile>& file)
      : reader_(parquet::ParquetFileReader::Open(file, reader_properties())),
        footer_(reader_->metadata()),
        schema_(schema_of(*footer_)),
        leaves_(*schema_) {
    if (std::ssize(leaves_.all) != footer_->num_columns())
      throw std::runtime_error("its two schemas disagree");
  }

  [[nodiscard]] const std::vector<Leaf>& leaves() const override { return leaves_.all; }
  [[nodiscard]] std::string metadata(const std::string& key) const override {
    return metadata_in(*schema_, key);
  }

  [[nodiscard]] std::vector<RowGroup> row_groups(std::span<const std::size_t> leaves) override {
    constexpr std::uint64_t kMostBytesUndivided = 2 * kMiB;
    std::vector<RowGroup> groups;
    for (int number = 0; number < footer_->num_row_groups(); ++number) {
      const auto group = footer_->RowGroup(number);
      RowGroup& own = groups.emplace_back(RowGroup{static_cast<std::uint64_t>(group->num_rows())});
      std::shared_ptr<parquet::RowGroupPageIndexReader> index;
      for (const std::size_t leaf : leaves) {
        const auto column = group->ColumnChunk(static_cast<int>(leaf));
        Chunk& chunk = own.chunks.emplace_back(chunk_of(*column, leaves_.all[leaf].type));
        if (chunk.pages[0].size <= kMostBytesUndivided || !column->GetOffsetIndexLocation())
          continue;
        if (!index) index = reader_->GetPageIndexReader()->RowGroup(number);
        divide(chunk, *index->GetOffsetIndex(static_cast<int>(leaf)), *column);
      }
    }
    return groups;
  }

  [[nodiscard]] std::string signature() const override {
    return footer_->schema()->ToString() + schema_->ToString() + footer_->created_by();
  }

  // The reader wants a row group that is as long as any that it is to read.
  [[nodiscard]] std::string stored_schema() const override {
    std::vector<int> longest;
    for (int number = 0; number < footer_->num_row_groups(); ++number) {
      if (longest.empty() ||
          footer_->RowGroup(number)->num_rows() > footer_->RowGroup(longest[0])->num_rows())
        longest = {number};
    }
    return footer_->Subset(longest)->SerializeToString();
  }

 private:
  static Chunk chunk_of(const parquet::ColumnChunkMetaData& column, const LeafType& type) {
    if (!column.file_path().empty()) throw std::runtime_error("its data lies in other files");
    std::int64_t start = column.data_page_offset();
    if (column.has_dictionary_page() && column.dictionary_page_offset() > 0)
      start = std::min(start, column.dictionary_page_offset());
    const std::uint64_t values = column.num_values();
    const auto counts = column.encoded_statistics();
    const bool is_counted = counts && counts->has_null_count;
    Chunk chunk{.pages = {{static_cast<std::uint64_t>(start),
                           static_cast<std::uint64_t>(column.total_compressed_size())}},
                .codec = column.compression(),
                .items = left_after(values, is_counted ? counts->null_count : 0),
                .nulls = is_counted ? static_cast<std::uint64_t>(counts->null_count)
                                    : (type.item == LeafType::Item::number ? 0 : 1)};
    constexpr std::uint64_t kLongestDecimalBytes = 48;
    const bool is_decimal =
        type.item == LeafType::Item::text && column.type() != parquet::Type::BYTE_ARRAY;
    chunk.decoded_bytes = type.item == LeafType::Item::number ? values * size_of(type.element)
                          : is_decimal                        ? values * kLongestDecimalBytes
                                                              : string_bytes_of(column);
    chunk.decoded_bytes += values * sizeof(std::int64_t) * type.length_fields();
    if (const std::uint64_t stored = chunk.pages[0].size; stored > 0) {
      const std::uint64_t before_data = left_after(column.data_page_offset(), start);
      chunk.dictionary_bytes =
          scale(column.total_uncompressed_size(), std::min(before_data, stored), stored);
    }
    return chunk;
  }

  static void divide(Chunk& chunk, const parquet::OffsetIndex& index,
                     const parquet::ColumnChunkMetaData& column) {
    const std::uint64_t start = chunk.pages[0].offset;
    if (index.page_locations().empty()) return;
    chunk.pages.clear();
    for (const parquet::PageLocation& page : index.page_locations()) {
      chunk.pages.push_back({static_cast<std::uint64_t>(page.offset),
                             static_cast<std::uint64_t>(page.compressed_page_size),
                             static_cast<std::uint64_t>(page.first_row_index)});
    }
    chunk.prefix = {start, left_after(chunk.pages[0].offset, start)};
    // A writer uses its dictionary until that is full, and never returns to it.
    chunk.pages_with_prefix = std::min(pages_with_dictionary(column), chunk.pages.size());
  }

  std::unique_ptr<parquet::ParquetFileReader> reader_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  std::shared_ptr<arrow::Schema> schema_;
  Leaves leaves_;
};

// The pages of one reader, and then those of another.
class JoinedPages final : public parquet::PageReader {
 public:
  explicit JoinedPages(std::array<std::unique_ptr<PageReader>, 2> parts)
      : parts_(std::move(parts)) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    std::shared_ptr<parquet::Page> page = parts_[0]->NextPage();
    return page ? page : parts_[1]->NextPage();
  }
  void set_max_page_header_size(std::uint32_t /*size*/) override {}

 private:
  std::array<std::unique_ptr<PageReader>, 2> parts_;
};

// Passes some pages of one column off as a file with one row group. Arrow's reader can then decode
// them without the rest of their chunk.
class PagesAsFile final : public parquet::ParquetFileReader::Contents {
 public:
  struct Pages {
    parquet::Compression::type codec;
    Bytes prefix;
    Bytes rest;
  };

  PagesAsFile(std::shared_ptr<parquet::FileMetaData> footer, const Pages& pages)
      : footer_(std::move(footer)), pages_(pages) {}

  void Close() override {}
  std::shared_ptr<parquet::RowGroupReader> GetRowGroup(int /*number*/) override {
    return std::make_shared<parquet::RowGroupReader>(std::make_unique<Group>(*footer_, pages_));
  }
  [[nodiscard]] std::shared_ptr<parquet::FileMetaData> metadata() const override { return footer_; }
  std::shared_ptr<parquet::PageIndexReader> GetPageIndexReader() override { return nullptr; }
  parquet::BloomFilterReader& GetBloomFilterReader() override {
    throw std::logic_error("pages have no Bloom filter");
  }

 private:
  class Group final : public parquet::RowGroupReader::Contents {
   public:
    Group(const parquet::FileMetaData& footer, const Pages& pages)
        : footer_(footer), group_(footer.RowGroup(0)), pages_(pages) {}

    std::unique_ptr<parquet::PageReader> GetColumnPageReader(int column) override {
      // Old versions of Arrow's writer mislabelled compressed pages.
      const bool always_compressed = footer_.writer_version().VersionLt(
          parquet::ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION());
      const auto open = [&](Bytes bytes) {
        return parquet::PageReader::Open(
            std::make_shared<arrow::io::BufferReader>(buffer_of(bytes)),
            std::numeric_limits<std::int64_t>::max(), pages_.codec, properties_,
            *footer_.schema()->Column(column), always_compressed);
      };
      return std::make_unique<JoinedPages>(std::array{open(pages_.prefix), open(pages_.rest)});
    }
    [[nodiscard]] const parquet::RowGroupMetaData* metadata() const override {
      return group_.get();
    }
    [[nodiscard]] const parquet::ReaderProperties* properties() const override {
      return &properties_;
    }

   private:
    const parquet::FileMetaData& footer_;
    std::unique_ptr<parquet::RowGroupMetaData> group_;
    Pages pages_;
    parquet::ReaderProperties properties_ = reader_properties();
  };

  std::shared_ptr<parquet::FileMetaData> footer_;
  Pages pages_;
};

class ParquetSchema final : public TableSchema {
 public:
  explicit ParquetSchema(const std::string& stored)
      : footer_(
            parquet::FileMetaData::Make(stored.data(), std::ssize(stored), reader_properties())),
        leaves_(*schema_of(*footer_)) {}

  [[nodiscard]] std::unique_ptr<LeafReader> open(std::size_t leaf, const Chunk& chunk, Bytes prefix,
                                                 Bytes pages) const override {
    auto file = std::make_unique<parquet::ParquetFileReader>();
    file->Open(std::make_unique<PagesAsFile>(
        footer_,
        PagesAsFile::Pages{static_cast<parquet::Compression::type>(chunk.codec), prefix, pages}));
    parquet::ArrowReaderProperties properties(/*use_threads=*/false);
    properties.set_pre_buffer(false);
    // Few enough rows at a time that they stay in the processor's cache.
    const LeafType& type = leaves_.all.at(leaf).type;
    const std::uint64_t item_bytes = chunk.decoded_bytes / std::max<std::uint64_t>(1, chunk.items);
    properties.set_batch_size(
        std::clamp<std::int64_t>(static_cast<std::int64_t>(256 * kKiB / (item_bytes + 1)), 1,
                                 type.lists.empty() ? 4096 : 64));
    const std::shared_ptr reader =
        checked(parquet::arrow::FileReader::Make(memory_pool(), std::move(file), properties));
    const std::shared_ptr batches =
        checked(reader->GetRecordBatchReader({0}, {static_cast<int>(leaf)}));
    return make_leaf_reader(leaves_.all[leaf], leaves_.paths[leaf], [reader, batches] {
      const std::shared_ptr<arrow::RecordBatch> batch = checked(batches->Next());
      if (batch && batch->column(0)->type_id() == arrow::Type::DICTIONARY)
        check(batch->ValidateFull());
      return batch ? batch->column(0) : nullptr;
    });
  }

 private:
  std::shared_ptr<parquet::FileMetaData> footer_;
  Leaves leaves_;
};

}  // namespace

std::unique_ptr<TableFile> open_parquet_file(std::uint64_t size_bytes, ArrowLibrary::Read read) {
  return std::make_unique<ParquetFile>(file_of(size_bytes, std::move(read), /*copies=*/true));
}

std::unique_ptr<TableSchema> open_parquet_schema(const std::string& stored) {
  return std::make_unique<ParquetSchema>(stored);
}

}  // namespace forebay::table
