#pragma once

#include <arrow/io/interfaces.h>
#include <arrow/result.h>
#include <arrow/type.h>

#include "formats/table/arrow_api.hpp"

// What the parts of the plug-in share.
namespace forebay::table {

inline void check(const arrow::Status& status) {
  if (status.IsOutOfMemory()) throw std::bad_alloc();
  if (!status.ok()) throw std::runtime_error(status.message());
}
template <class Value>
Value checked(arrow::Result<Value> result) {
  check(result.status());
  return std::move(result).MoveValueUnsafe();
}

// It gives large buffers back to the kernel. Arrow's own allocators keep what is freed, and so does
// malloc for each thread, which would pass `dram`.
arrow::MemoryPool* memory_pool();

// It does not own the bytes.
std::shared_ptr<arrow::Buffer> buffer_of(Bytes bytes);

// A file whose reads call `read`. Unless `copies`, they refer to the bytes that it returns.
std::shared_ptr<arrow::io::RandomAccessFile> file_of(std::uint64_t size_bytes,
                                                     ArrowLibrary::Read read, bool copies);

// A schema's leaves, depth first, which is the order of Parquet's columns.
struct Leaves {
  // The way to a leaf: a column, and then a child of each struct.
  using Path = std::vector<int>;

  explicit Leaves(const arrow::Schema& schema);

  std::vector<Leaf> all;
  std::vector<Path> paths;

 private:
  void add(const arrow::DataType& type, Leaf leaf, Path path);
};

std::string metadata_in(const arrow::Schema& schema, const std::string& key);

// `next_column` gives more rows of the leaf's column, or null after the last. Its structs may have
// lost their other children. `leaf` and `path` must outlive the result.
std::unique_ptr<LeafReader> make_leaf_reader(
    const Leaf& leaf, const Leaves::Path& path,
    std::function<std::shared_ptr<arrow::Array>()> next_column);

std::unique_ptr<TableFile> open_parquet_file(std::uint64_t size_bytes, ArrowLibrary::Read read);
std::unique_ptr<TableSchema> open_parquet_schema(const std::string& stored);
std::unique_ptr<TableFile> open_ipc_file(std::uint64_t size_bytes, ArrowLibrary::Read read);
std::unique_ptr<TableSchema> open_ipc_schema(const std::string& stored);
std::unique_ptr<TableWriter> open_parquet_writer(int fd, const std::vector<Leaf>& columns,
                                                 const std::string& features);

}  // namespace forebay::table
