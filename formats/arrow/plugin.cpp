#include "formats/arrow/plugin.hpp"

#include <arrow/buffer.h>

namespace forebay::table {
namespace {

class CallbackFile final : public arrow::io::RandomAccessFile {
 public:
  using BufferResult = arrow::Result<std::shared_ptr<arrow::Buffer>>;

  CallbackFile(std::uint64_t size_bytes, ArrowLibrary::Read read, bool copies)
      : size_bytes_(size_bytes), read_(std::move(read)), copies_(copies) {}

  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }
  arrow::Result<std::int64_t> GetSize() override { return size_bytes_; }
  [[nodiscard]] arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Status Seek(std::int64_t position) override {
    position_ = position;
    return arrow::Status::OK();
  }

  arrow::Result<std::int64_t> Read(std::int64_t size, void* out) override {
    const Bytes bytes = take(size);
    copy_bytes(bytes, static_cast<std::byte*>(out));
    return bytes.size();
  }
  BufferResult Read(std::int64_t size) override {
    const Bytes bytes = take(size);
    return copies_ ? arrow::Buffer::FromString(std::string(as_text(bytes))) : buffer_of(bytes);
  }

 private:
  Bytes take(std::uint64_t size) {
    size = position_ < size_bytes_ ? std::min(size, size_bytes_ - position_) : 0;
    return size == 0 ? Bytes() : read_(std::exchange(position_, position_ + size), size);
  }

  std::uint64_t size_bytes_;
  ArrowLibrary::Read read_;
  bool copies_;
  std::uint64_t position_ = 0;
};

class Library final : public ArrowLibrary {
 public:
  [[nodiscard]] std::unique_ptr<TableFile> open_file(Container container, std::uint64_t size_bytes,
                                                     Read read) const override {
    return (container == Container::parquet ? open_parquet_file : open_ipc_file)(size_bytes,
                                                                                 std::move(read));
  }
  [[nodiscard]] std::unique_ptr<TableSchema> open_schema(Container container,
                                                         const std::string& stored) const override {
    return container == Container::parquet ? open_parquet_schema(stored) : open_ipc_schema(stored);
  }
  [[nodiscard]] std::unique_ptr<TableWriter> open_writer(
      int fd, const std::vector<Leaf>& columns, const std::string& features) const override {
    return open_parquet_writer(fd, columns, features);
  }
};

}  // namespace

std::shared_ptr<arrow::Buffer> buffer_of(Bytes bytes) {
  return std::make_shared<arrow::Buffer>(as_text(bytes));
}

std::shared_ptr<arrow::io::RandomAccessFile> file_of(std::uint64_t size_bytes,
                                                     ArrowLibrary::Read read, bool copies) {
  return std::make_shared<CallbackFile>(size_bytes, std::move(read), copies);
}

}  // namespace forebay::table

const forebay::table::ArrowLibrary* forebay_arrow_library() {
  static const forebay::table::Library library;
  return &library;
}
