#include "formats/lmdb/pages.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>

#include "forebay/error.hpp"
#include "formats/fields/element_type.hpp"
#include "io/extent_reader.hpp"

namespace forebay::lmdb {
namespace {

constexpr std::uint32_t kMagic = 0xBEEFC0DE;

// A page header starts with the page's number, and ends with these, counted back from its end.
constexpr std::size_t kFlagsFromEnd = 6;
constexpr std::size_t kLowerFromEnd = 4;
constexpr std::uint16_t kKindMask = 0x6F;

// A meta page, from the end of its header.
constexpr std::size_t kMetaVersion = 4;
constexpr std::size_t kMetaPageBytes = 24;
constexpr std::size_t kMetaFlags = 28;
constexpr std::size_t kMetaMainTree = 72;
constexpr std::size_t kMetaLastPage = 120;
constexpr std::size_t kMetaTransaction = 128;
constexpr std::size_t kMetaBytes = 136;
constexpr std::uint16_t kEncrypted = 0x2000;

// A node: u32 value size, u16 flags, u16 key size, key, value. In a branch, the first six bytes are
// the child's page number.
constexpr std::size_t kNodeBytes = 8;
constexpr std::uint16_t kOverflow = 1;
constexpr std::uint16_t kSubDatabase = 2;
constexpr std::uint16_t kDuplicates = 4;

template <class Integer>
Integer load(Bytes bytes, std::size_t offset) {
  return forebay::load<Integer>(bytes.data() + offset);
}

bool has_word(Bytes head, std::size_t offset, std::uint32_t word) {
  return head.size() >= offset + sizeof word && load<std::uint32_t>(head, offset) == word;
}

}  // namespace

Tree Tree::parse(Bytes stored) {
  return {.depth = load<std::uint16_t>(stored, 6),
          .leaves = load<std::uint64_t>(stored, 16),
          .entries = load<std::uint64_t>(stored, 32),
          .root = load<std::uint64_t>(stored, 40)};
}

bool File::has_magic(Bytes head) {
  constexpr std::array<std::size_t, 3> kHeaderSizes{12, 16, 24};
  return std::ranges::any_of(kHeaderSizes, [&](std::size_t offset) {
    return has_word(head, offset, kMagic) || has_word(head, offset, __builtin_bswap32(kMagic));
  });
}

File::File(const Source& source, Bytes head) : source_(source) {
  require_supported(head);
  page_bytes_ = load<std::uint32_t>(head, header_bytes() + kMetaPageBytes);
  if (!std::has_single_bit(page_bytes_) || page_bytes_ < 256 || page_bytes_ > 64 * kKiB) {
    damaged(0, fmt::format("its page size, {}, is impossible", page_bytes_));
  }
  if (source.size() < 2 * page_bytes_) cut_short(2 * page_bytes_);

  read_meta(0, head);
  read_meta(1, ExtentReader(source, kPageBytes).copy({page_bytes_, header_bytes() + kMetaBytes}));
}

void File::require_supported(Bytes head) {
  const auto refuse = [&](std::string_view what) {
    throw DataError(fmt::format(
        "{}: this LMDB {}, which Forebay cannot read; run mdb_dump with the LMDB that wrote it, "
        "and mdb_load here",
        source_.name(), what));
  };
  is_version_1_0_ = has_word(head, 24, kMagic);
  if (!has_word(head, header_bytes(), kMagic)) refuse("comes from a 32-bit or big-endian machine");
  if (head.size() < header_bytes() + kMetaBytes) cut_short(header_bytes() + kMetaBytes);
  const auto version = load<std::uint32_t>(head, header_bytes() + kMetaVersion);
  if (version != (is_version_1_0_ ? 3 : 1)) {
    refuse(fmt::format("has data version {}, of neither LMDB 0.9 nor a 64-bit 1.0", version));
  }
  if (is_version_1_0_ &&
      (load<std::uint16_t>(head, header_bytes() + kMetaFlags) & kEncrypted) != 0) {
    refuse("is encrypted");
  }
}

void File::read_meta(std::uint64_t number, Bytes page) {
  const Bytes meta = page.subspan(header_bytes());
  if (!has_word(meta, 0, kMagic)) damaged(number, "it is not a meta page");
  const auto transaction = load<std::uint64_t>(meta, kMetaTransaction);
  if (number > 0 && transaction <= transaction_) return;
  transaction_ = transaction;
  main_tree_ = Tree::parse(meta.subspan(kMetaMainTree));
  last_page_ = load<std::uint64_t>(meta, kMetaLastPage);
  if (last_page_ >> 47U != 0) damaged(number, "its page count is impossible");
}

Extent File::locate(std::uint64_t referrer, std::uint64_t number, std::uint64_t skip,
                    std::uint64_t size) const {
  if (number < 2 || number > last_page_ || skip + size > (last_page_ + 1 - number) * page_bytes_) {
    damaged(referrer, fmt::format("it points to {} bytes at page {}, and the last page is {}", size,
                                  number, last_page_));
  }
  // Checked for each extent, since an intact file may end before its last page if that page is
  // free.
  const Extent extent{number * page_bytes_ + skip, size};
  if (extent.end() > source_.size()) cut_short(extent.end());
  return extent;
}

void File::damaged(std::uint64_t page, std::string_view cause) const {
  throw DataError(
      fmt::format("{}: page {} at offset {} is damaged: {}; restore the file from a copy",
                  source_.name(), page, page * page_bytes_, cause));
}

void File::cut_short(std::uint64_t needed_bytes) const {
  throw DataError(fmt::format(
      "{}: the file is cut short: it ends at offset {}, but has data up to offset {} at least; "
      "copy it again",
      source_.name(), source_.size(), needed_bytes));
}

bool Page::is_of_kind(const File& file, std::uint64_t number, Kind kind, Bytes bytes) {
  const auto flags = load<std::uint16_t>(bytes, file.header_bytes() - kFlagsFromEnd);
  return load<std::uint64_t>(bytes, 0) == number &&
         (flags & kKindMask) == static_cast<std::uint16_t>(kind);
}

Page::Page(const File& file, std::uint64_t number, Kind kind, Bytes bytes)
    : file_(file),
      number_(number),
      bytes_(bytes),
      base_(file.is_version_1_0() ? file.header_bytes() : 0) {
  const std::size_t header_bytes = file.header_bytes();
  if (!is_of_kind(file, number, kind, bytes)) {
    file.damaged(number, kind == Kind::leaf ? "it is not the leaf that the tree expects"
                                            : "it is not the branch that the tree expects");
  }
  const std::size_t table_end = base_ + load<std::uint16_t>(bytes, header_bytes - kLowerFromEnd);
  if (table_end < header_bytes || table_end > bytes.size()) {
    file.damaged(number, "its node count is impossible");
  }
  size_ = (table_end - header_bytes) / sizeof(std::uint16_t);
}

std::size_t Page::node_offset(std::size_t index) const {
  return base_ + load<std::uint16_t>(bytes_, file_.header_bytes() + index * sizeof(std::uint16_t));
}

Bytes Page::slice(std::size_t offset, std::size_t size) const {
  const std::size_t table_end = file_.header_bytes() + size_ * sizeof(std::uint16_t);
  if (offset < table_end || offset + size > bytes_.size()) {
    file_.damaged(number_, "a node lies outside it");
  }
  return bytes_.subspan(offset, size);
}

std::uint64_t Page::child(std::size_t index) const {
  const auto word = load<std::uint64_t>(slice(node_offset(index), kNodeBytes), 0);
  const std::uint64_t child = word & 0xFFFF'FFFF'FFFFU;
  return file_.locate(number_, child, 0, file_.page_bytes()).offset / file_.page_bytes();
}

Entry Page::entry(std::size_t index) const {
  const std::size_t start = node_offset(index);
  const Bytes node = slice(start, kNodeBytes);
  const auto size = load<std::uint32_t>(node, 0);
  const auto flags = load<std::uint16_t>(node, 4);
  const Bytes key = slice(start + kNodeBytes, load<std::uint16_t>(node, 6));
  const std::size_t value_start =
      start + kNodeBytes + (file_.is_version_1_0() ? round_up(key.size(), 2) : key.size());

  Entry entry{as_text(key), number_ * file_.page_bytes() + start + kNodeBytes, {}, {}};
  if ((flags & kDuplicates) != 0) {
    throw DataError(fmt::format(
        "{}: page {} holds several values under one key (MDB_DUPSORT), which Forebay cannot read; "
        "write the database with one value for each key",
        file_.source().name(), number_));
  }
  if ((flags & kSubDatabase) != 0) {
    entry.tree = slice(value_start, Tree::kStoredBytes);
  } else if ((flags & kOverflow) != 0) {
    const auto first_page = load<std::uint64_t>(slice(value_start, sizeof(std::uint64_t)), 0);
    entry.value = file_.locate(number_, first_page, file_.header_bytes(), size);
  } else {
    // An empty value may start at the very end of the page, so it takes its node's offset.
    const bool empty = slice(value_start, size).empty();
    entry.value = {number_ * file_.page_bytes() + (empty ? start : value_start), size};
  }
  return entry;
}

}  // namespace forebay::lmdb
