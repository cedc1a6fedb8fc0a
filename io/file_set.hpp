#pragma once

#include <memory>
#include <set>
#include <string>

#include "io/store.hpp"

namespace forebay {

// A position in a dataset, as a file and an offset in that file.
struct Place {
  std::string file;
  std::uint64_t offset;
};

// The files of a dataset, and their bytes in one address space. Copies share both. Immutable.
class FileSet {
 public:
  // `name` is the dataset's, as the user gave it. Some file must not be empty.
  FileSet(std::string name, std::shared_ptr<const Store> store, std::string root, Listing listing);
  // Files that `source` holds at the listing's offsets.
  FileSet(std::string name, std::shared_ptr<const Source> source, std::string root, Listing listing,
          std::set<std::size_t> cut_files = {});
  // One file.
  explicit FileSet(const std::shared_ptr<const Source>& source);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& root() const { return root_; }
  // name() as an absolute path, or a URL.
  [[nodiscard]] std::string full_name() const;
  // The part of name() that selects files under the root; empty unless name() is a pattern.
  [[nodiscard]] std::string pattern() const;
  [[nodiscard]] const Source& source() const { return *source_; }
  [[nodiscard]] const std::shared_ptr<const Source>& shared_source() const { return source_; }
  // Null unless the set was constructed with a store.
  [[nodiscard]] const std::shared_ptr<const Store>& store() const { return store_; }

  [[nodiscard]] std::size_t size() const { return listing_->files().size(); }
  // Relative to the root; empty if the root is the file itself.
  [[nodiscard]] std::string_view relative_name(std::size_t file) const {
    return listing_->name(listing_->files()[file]);
  }
  [[nodiscard]] std::string path(std::size_t file) const {
    return join_path(root_, relative_name(file));
  }
  [[nodiscard]] Extent extent(std::size_t file) const {
    return {listing_->files()[file].start, listing_->files()[file].stamp.size};
  }
  [[nodiscard]] const FileStamp& stamp(std::size_t file) const {
    return listing_->files()[file].stamp;
  }
  // Names this version of this file, whatever dataset it is part of. 0 if nothing could.
  [[nodiscard]] std::uint64_t key(std::size_t file) const;
  // The same however the dataset was named.
  [[nodiscard]] std::string canonical_path(std::size_t file) const;
  // The files known to be truncated, because they were unpacked from a truncated stream.
  [[nodiscard]] const std::set<std::size_t>& cut_files() const { return cut_files_; }
  // The file that has this relative_name(). It looks at each in turn.
  [[nodiscard]] std::optional<std::size_t> file_named(std::string_view name) const {
    for (std::size_t file = 0; file < size(); ++file) {
      if (relative_name(file) == name) return file;
    }
    return std::nullopt;
  }
  // The file whose pages hold an offset of the source.
  [[nodiscard]] std::size_t file_at(std::uint64_t offset) const {
    return &listing_->file_at(offset) - listing_->files().data();
  }
  [[nodiscard]] Place place_of(std::uint64_t offset) const;

  // Up to `size` bytes from `offset` within a file. Throws DataError.
  [[nodiscard]] std::string read(std::size_t file, std::uint64_t offset, std::uint64_t size) const;
  // Calls visit(file, head) with the first page of each file, many at once. Throws DataError.
  void read_heads(const std::function<void(std::size_t file, std::string_view head)>& visit) const;
  // Some of the files, in this order. Throws DataError if all are empty.
  [[nodiscard]] FileSet select(std::span<const std::size_t> files) const;
  // Likewise, as a set with no store, and with these names under `root`.
  [[nodiscard]] FileSet select_as(std::span<const std::size_t> files, std::string root,
                                  std::span<const std::string_view> names) const;
  [[nodiscard]] FileSet renamed(std::string name) const {
    FileSet copy = *this;
    copy.name_ = std::move(name);
    return copy;
  }

 private:
  std::string name_;
  std::shared_ptr<const Store> store_;
  std::string root_;
  std::string canonical_root_;
  std::shared_ptr<const Listing> listing_;
  std::shared_ptr<const Source> source_;
  std::set<std::size_t> cut_files_;
};

}  // namespace forebay
