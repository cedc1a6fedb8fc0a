#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/extension_type.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/message.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <sys/mman.h>

#include "base/units.hpp"
#include "formats/arrow/plugin.hpp"

// Arrow's streams, and its files, which are streams with a footer. A record batch is a row group. A
// chunk's prefix is the batch's header, its one page holds the buffers of the leaf's column, and
// its codec is the offset of that page within the batch's body.
namespace forebay::table {
namespace {

std::unique_ptr<arrow::ipc::Message> message_of(std::string_view header) {
  return checked(
      arrow::ipc::Message::Open(arrow::Buffer::FromString(std::string(header)), nullptr));
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than a schema that Arrow has read.
bool has_dictionary(const arrow::DataType& type) {
  if (type.id() == arrow::Type::EXTENSION)
    return has_dictionary(*static_cast<const arrow::ExtensionType&>(type).storage_type());
  bool has_one = type.id() == arrow::Type::DICTIONARY;
  for (const auto& field : type.fields()) has_one = has_one || has_dictionary(*field->type());
  return has_one;
}

class IpcSchema final : public TableSchema {
 public:
  explicit IpcSchema(std::string_view header)
      : schema(checked(arrow::ipc::ReadSchema(*message_of(header), &dictionaries_))),
        leaves(*schema) {
    for (std::size_t leaf = 0; leaf < leaves.all.size(); ++leaf) {
      // Its values lie in other messages, which later ones may replace.
      if (has_dictionary(*schema->field(leaves.paths[leaf][0])->type()))
        leaves.all[leaf].unreadable = "dictionary";
    }
  }

  // One column of a batch. `part` is what lies at `offset` in the batch's body.
  [[nodiscard]] arrow::Result<std::shared_ptr<arrow::RecordBatch>> read(
      int column, Bytes header, Bytes part, std::uint64_t offset) const {
    arrow::ipc::IpcReadOptions options;
    options.memory_pool = memory_pool();
    options.use_threads = false;
    options.included_fields = {column};
    const auto read_body = [&](std::uint64_t at, std::uint64_t size) {
      if (at < offset) throw std::runtime_error("a buffer lies outside of its column");
      return part.subspan(at - offset, size);
    };
    return arrow::ipc::ReadRecordBatch(*buffer_of(header), schema, &dictionaries_, options,
                                       file_of(offset + part.size(), read_body, false).get());
  }

  [[nodiscard]] std::unique_ptr<LeafReader> open(std::size_t leaf, const Chunk& chunk, Bytes prefix,
                                                 Bytes pages) const override {
    const auto batch = checked(read(leaves.paths.at(leaf)[0], prefix, pages, chunk.codec));
    check(batch->ValidateFull());
    return make_leaf_reader(leaves.all[leaf], leaves.paths[leaf],
                            [column = batch->column(0)]() mutable { return std::move(column); });
  }

 private:
  arrow::ipc::DictionaryMemo dictionaries_;

 public:
  std::shared_ptr<arrow::Schema> schema;
  Leaves leaves;
};

// Calls visit(buffer) for all of an array's that are not empty.
template <class Visit>
// NOLINTNEXTLINE(misc-no-recursion): no deeper than a schema that Arrow has read.
void each_buffer(const arrow::ArrayData& data, const Visit& visit) {
  for (const auto& buffer : data.buffers) {
    if (buffer && buffer->size() > 0) visit(*buffer);
  }
  for (const auto& child : data.child_data) each_buffer(*child, visit);
}

class IpcFile final : public TableFile {
 public:
  IpcFile(std::uint64_t size_bytes, ArrowLibrary::Read read)
      : end_(size_bytes), read_(std::move(read)) {
    if (as_text(take(0, 6)) == "ARROW1") skip_file_framing();
    const std::optional<Page> header = next_header();
    if (!header) throw std::runtime_error("it has no schema");
    schema_header_ = as_text(take(header->offset, header->size));
    schema_ = std::make_unique<IpcSchema>(schema_header_);
  }

  [[nodiscard]] const std::vector<Leaf>& leaves() const override { return schema_->leaves.all; }
  [[nodiscard]] std::string metadata(const std::string& key) const override {
    return metadata_in(*schema_->schema, key);
  }
  [[nodiscard]] std::string signature() const override { return schema_header_; }
  [[nodiscard]] std::string stored_schema() const override { return schema_header_; }

  [[nodiscard]] std::vector<RowGroup> row_groups(std::span<const std::size_t> leaves) override {
    std::vector<RowGroup> groups;
    while (const std::optional<Page> header = next_header()) {
      const auto message = message_of(as_text(take(header->offset, header->size)));
      const Page body{position_, static_cast<std::uint64_t>(message->body_length())};
      require_within(body.offset, body.size);
      position_ += body.size;
      if (message->type() != arrow::ipc::MessageType::RECORD_BATCH) continue;
      RowGroup& group = groups.emplace_back();
      for (const std::size_t leaf : leaves)
        add_chunk(schema_->leaves.paths[leaf], *message, *header, body, group);
    }
    return groups;
  }

 private:
  void require_within(std::uint64_t offset, std::uint64_t size) const {
    if (offset > end_ || size > end_ - offset)
      throw std::runtime_error("it is cut short, in a message at offset " + std::to_string(offset));
  }
  Bytes take(std::uint64_t offset, std::uint64_t size) const {
    require_within(offset, size);
    return read_(offset, size);
  }

  void skip_file_framing() {
    constexpr std::uint64_t kTailBytes = 10;
    const Bytes tail = take(left_after(end_, kTailBytes), kTailBytes);
    if (!as_text(tail).ends_with("ARROW1")) throw std::runtime_error("it is cut short");
    end_ = left_after(end_, kTailBytes + load<std::uint32_t>(tail.data()));
    for (position_ = 8; position_ < 64 && load<std::uint32_t>(take(position_, 4).data()) == 0;)
      position_ += 8;
  }

  std::optional<Page> next_header() {
    const auto next_word = [&] {
      return load<std::uint32_t>(take(std::exchange(position_, position_ + 4), 4).data());
    };
    if (position_ == end_) return std::nullopt;
    std::uint32_t size = next_word();
    if (size == ~std::uint32_t{0}) size = next_word();
    if (size == 0) return std::nullopt;
    return Page{std::exchange(position_, position_ + size), size};
  }

  // Arrow tells where a column's buffers lie only by reading them. So it reads a body of zeros,
  // which takes no memory. That fails if the buffers are compressed, and the real one is needed.
  void add_chunk(const Leaves::Path& path, const arrow::ipc::Message& message, const Page& header,
                 const Page& body, RowGroup& group) const {
    const std::size_t size = body.size + 1;
    const auto unmap = [size](void* zeros) { ::munmap(zeros, size); };
    const std::unique_ptr<void, decltype(unmap)> zeros(
        ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
        unmap);
    if (zeros.get() == MAP_FAILED) throw std::bad_alloc();
    const auto base = reinterpret_cast<std::uintptr_t>(zeros.get());
    const Bytes stated = std::as_bytes(message.metadata()->span_as<std::uint8_t>());
    auto batch =
        schema_->read(path[0], stated, {static_cast<std::byte*>(zeros.get()), body.size}, 0);
    const bool is_compressed = !batch.ok() || !(*batch)->Validate().ok();
    if (is_compressed) batch = schema_->read(path[0], stated, take(body.offset, body.size), 0);
    const std::shared_ptr<arrow::ArrayData> column = checked(batch)->column_data(0);

    Chunk chunk{.prefix = header, .pages_with_prefix = 1};
    std::uint64_t first = body.size;
    std::uint64_t end = 0;
    each_buffer(*column, [&](const arrow::Buffer& buffer) {
      const bool is_in_body = !is_compressed && buffer.address() - base < body.size;
      first = std::min(first, is_in_body ? buffer.address() - base : 0);
      end = std::max(end, is_in_body ? buffer.address() - base + buffer.size() : body.size);
    });
    chunk.codec = first;
    chunk.pages = {{body.offset + first, left_after(end, first)}};
    const arrow::ArrayData* data = column.get();
    for (auto child = path.begin() + 1; !data->child_data.empty();) {
      chunk.nulls += data->null_count;
      chunk.decoded_bytes += data == column.get() ? 0 : data->length * sizeof(std::int64_t);
      data = data->child_data[data->type->storage_id() == arrow::Type::STRUCT ? *child++ : 0].get();
    }
    chunk.nulls += data->null_count;
    chunk.items = data->length;
    each_buffer(*data, [&](const arrow::Buffer& buffer) { chunk.decoded_bytes += buffer.size(); });
    // A boolean is stored as a bit, a decimal in binary, and a string's length in half the room.
    const bool is_decimal = arrow::is_decimal(data->type->id());
    const int if_plain = data->type->id() == arrow::Type::BOOL ? 1 : 0;
    chunk.decoded_bytes += chunk.items * (is_decimal                 ? 48
                                          : data->buffers.size() > 2 ? 4
                                                                     : if_plain);
    group.rows = column->length;
    group.chunks.push_back(std::move(chunk));
  }

  std::uint64_t position_ = 0;
  std::uint64_t end_;
  ArrowLibrary::Read read_;
  std::string schema_header_;
  std::unique_ptr<IpcSchema> schema_;
};

}  // namespace

std::unique_ptr<TableFile> open_ipc_file(std::uint64_t size_bytes, ArrowLibrary::Read read) {
  return std::make_unique<IpcFile>(size_bytes, std::move(read));
}

std::unique_ptr<TableSchema> open_ipc_schema(const std::string& stored) {
  return std::make_unique<IpcSchema>(stored);
}

}  // namespace forebay::table
