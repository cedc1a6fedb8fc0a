#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/text.hpp"
#include "io/source.hpp"

// The layout of LMDB's pages, as 64-bit little-endian machines write them. Every field is checked
// before it is used, and whatever is wrong throws DataError.
namespace forebay::lmdb {

// The root of one B+tree.
struct Tree {
  static constexpr std::size_t kStoredBytes = 48;
  static Tree parse(Bytes stored);

  std::uint16_t depth;  // 0 if empty.
  std::uint64_t leaves;
  std::uint64_t entries;
  std::uint64_t root;
};

// The layout of one data file, from its meta pages.
class File {
 public:
  // Whether any LMDB writer, of any word size or byte order, could have begun a file so.
  static bool has_magic(Bytes head);

  // `head` is the start of `source`, and has_magic(head) holds.
  File(const Source& source, Bytes head);

  [[nodiscard]] const Source& source() const { return source_; }
  [[nodiscard]] std::uint64_t page_bytes() const { return page_bytes_; }
  [[nodiscard]] std::size_t header_bytes() const { return is_version_1_0_ ? 24 : 16; }
  [[nodiscard]] bool is_version_1_0() const { return is_version_1_0_; }
  // As of the latest commit.
  [[nodiscard]] const Tree& main_tree() const { return main_tree_; }
  [[nodiscard]] std::uint64_t transaction() const { return transaction_; }

  // `size` bytes, from `skip` bytes into page `number`, to which page `referrer` points.
  [[nodiscard]] Extent locate(std::uint64_t referrer, std::uint64_t number, std::uint64_t skip,
                              std::uint64_t size) const;

  [[noreturn]] void damaged(std::uint64_t page, std::string_view cause) const;

 private:
  void require_supported(Bytes head);
  void read_meta(std::uint64_t number, Bytes page);
  [[noreturn]] void cut_short(std::uint64_t needed_bytes) const;

  const Source& source_;
  bool is_version_1_0_ = false;
  std::uint64_t page_bytes_ = 0;
  Tree main_tree_{};
  std::uint64_t last_page_ = 0;
  std::uint64_t transaction_ = 0;
};

// One key of a leaf page.
struct Entry {
  std::string_view key;
  std::uint64_t key_offset;  // In the file.
  Extent value;              // In the file.
  Bytes tree;  // Unless empty, the entry is a named sub-database, and this is its Tree.
};

// A branch or a leaf. A view of `bytes`.
class Page {
 public:
  enum class Kind : std::uint16_t { branch = 1, leaf = 2 };

  // Judges by the page's header alone.
  static bool is_of_kind(const File& file, std::uint64_t number, Kind kind, Bytes bytes);

  Page(const File& file, std::uint64_t number, Kind kind, Bytes bytes);

  // In nodes, which are in key order.
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::uint64_t child(std::size_t index) const;
  [[nodiscard]] Entry entry(std::size_t index) const;

 private:
  [[nodiscard]] std::size_t node_offset(std::size_t index) const;
  [[nodiscard]] Bytes slice(std::size_t offset, std::size_t size) const;

  const File& file_;
  std::uint64_t number_;
  Bytes bytes_;
  std::size_t base_;  // What offsets within the page count from.
  std::size_t size_ = 0;
};

}  // namespace forebay::lmdb
