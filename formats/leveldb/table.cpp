#include <fmt/core.h>
#include <snappy-c.h>

#include "base/shared_library.hpp"
#include "forebay/error.hpp"
#include "formats/crc32c.hpp"
#include "formats/fields/element_type.hpp"
#include "formats/leveldb/coding.hpp"

namespace forebay::leveldb {
namespace {

constexpr std::uint64_t kFooterBytes = 48;
constexpr std::uint64_t kTableMagic = 0xDB4775248B80FB57;
constexpr std::uint64_t kTrailerBytes = 5;  // A block's compression, and its CRC.
// Keys need a limit, since an entry of four bytes may repeat all of the key before it.
constexpr std::uint64_t kLongestKeyBytes = 64 * kKiB;

std::string decompress(Text packed, const Location& location) try {
  // Snappy is loaded rather than linked, since Caffe brings a copy of its own.
  static const SharedLibrary snappy("libsnappy.so.1", "libsnappy1v5");
  constexpr std::size_t kHighestRatio = 32;
  std::size_t size = Input(packed, location).varint();
  std::string block(std::min(size, kHighestRatio * packed.size()), '\0');
  if (block.size() < size || FOREBAY_SYMBOL(snappy, snappy_uncompress)(
                                 packed.data(), packed.size(), block.data(), &size) != SNAPPY_OK)
    location.damaged("a block does not decompress");
  return block;
} catch (const DataError&) {
  throw;
} catch (const Error& error) {
  throw DataError(location.files->name() + ": " + error.what());
}

// A block's entries, whose keys share their starts with those before them.
class Entries {
 public:
  void start(std::string block, const Location& location) {
    block_ = std::move(block);
    location_ = location;
    // A block ends with its restart points, and then their count.
    const std::uint64_t searches =
        block_.size() < 4 ? 0 : load<std::uint32_t>(&block_[block_.size() - 4]);
    if (4 * (searches + 1) > block_.size()) location.damaged("a block is malformed");
    input_ = {Text(block_).substr(0, block_.size() - 4 * (searches + 1)), location};
    key.clear();
  }

  bool next() {
    if (input_.empty()) return false;
    const std::uint64_t shared = input_.varint();
    const std::uint64_t own = input_.varint();
    const std::uint64_t value_bytes = input_.varint();
    if (shared > key.size()) location_.damaged("a block is malformed");
    key.resize(shared);
    key += input_.bytes(own);
    if (key.size() > kLongestKeyBytes + 8) {
      throw DataError(
          fmt::format("{}: at offset {}: a key is over the limit of 64 KiB; write the database "
                      "with shorter ones",
                      location_.files->path(location_.file), location_.offset));
    }
    value = input_.bytes(value_bytes);
    return true;
  }

  [[nodiscard]] const Location& location() const { return location_; }

  std::string key;
  Text value;

 private:
  std::string block_;
  Location location_{};
  Input input_{{}, {}};
};

class TableCursor final : public Cursor {
 public:
  TableCursor(const FileSet& files, std::vector<std::size_t> tables)
      : files_(files), tables_(std::move(tables)) {}

  const Write* next() override {
    while (!data_.next()) {
      while (!index_.next()) {
        if (opened_ == tables_.size()) return nullptr;
        open_table(tables_[opened_++]);
      }
      Input handle(index_.value, index_.location());
      const Extent block = read_block(handle, data_);
      // Otherwise an index could name one block a million times.
      if (block.offset < std::exchange(data_end_, block.end()))
        data_.location().damaged("a block overlaps the one before it");
    }
    // A key ends with its write's sequence and kind.
    Input key(data_.key, data_.location());
    write_.key = key.bytes(left_after(data_.key.size(), 8));
    write_.is_deletion = key.fixed(1) == 0;
    write_.sequence = key.fixed(7);
    write_.value = data_.value;
    return &write_;
  }

 private:
  void open_table(std::size_t file) {
    file_ = file;
    data_end_ = 0;
    window_.clear();
    const std::uint64_t size = files_.extent(file).size;
    // Most tables fit whole, and then cost one read.
    if (size <= kWindowBytes) read({0, size});
    const Location location{&files_, file, left_after(size, kFooterBytes)};
    const Text footer = read({location.offset, size - location.offset});
    if (footer.size() < kFooterBytes ||
        load<std::uint64_t>(&footer[kFooterBytes - 8]) != kTableMagic)
      location.damaged("the table has no footer");
    Input handles(footer, location);
    handles.varint();  // Where its filters lie.
    handles.varint();
    read_block(handles, index_);
  }

  // Returns the block's extent in the table.
  Extent read_block(Input& handle, Entries& into) {
    const Location location{&files_, file_, handle.varint()};
    const std::uint64_t size = handle.varint();
    const std::uint64_t room = left_after(files_.extent(file_).size, location.offset);
    if (room < kTrailerBytes || size > room - kTrailerBytes)
      location.damaged("a block runs past the end of the table");
    const Text block = read({location.offset, size + kTrailerBytes});
    if (masked(crc32c(as_bytes(block.substr(0, size + 1)))) !=
        load<std::uint32_t>(&block[size + 1]))
      location.damaged("a block fails its CRC");
    if (block[size] != 0 && block[size] != 1) {
      throw DataError(files_.path(file_) +
                      ": it is compressed with something other than Snappy; write the database "
                      "again without that");
    }
    into.start(block[size] == 0 ? std::string(block.substr(0, size))
                                : decompress(block.substr(0, size), location),
               location);
    return {location.offset, block.size()};
  }

  Text read(Extent extent) {
    if (extent.offset < window_offset_ || extent.end() > window_offset_ + window_.size()) {
      window_offset_ = extent.offset;
      window_ = files_.read(file_, extent.offset, std::max(extent.size, kWindowBytes));
    }
    return Text(window_).substr(extent.offset - window_offset_, extent.size);
  }

  static constexpr std::uint64_t kWindowBytes = 4 * kMiB;

  const FileSet& files_;
  std::vector<std::size_t> tables_;
  std::size_t opened_ = 0;
  std::size_t file_ = 0;
  std::uint64_t data_end_ = 0;  // Of the latest data block.
  std::string window_;
  std::uint64_t window_offset_ = 0;
  Entries index_;
  Entries data_;
  Write write_{};
};

}  // namespace

std::unique_ptr<Cursor> open_tables(const FileSet& files, std::vector<std::size_t> tables) {
  return std::make_unique<TableCursor>(files, std::move(tables));
}

}  // namespace forebay::leveldb
