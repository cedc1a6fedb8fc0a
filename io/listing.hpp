#pragma once

#include <sys/stat.h>

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/scratch.hpp"

namespace forebay {

// Identifies one version of a file.
struct FileStamp {
  static FileStamp of(const struct stat& status);
  // An object has no inode or times: a hash of its ETag stands in for the ctime.
  static FileStamp of_object(std::uint64_t size, std::string_view etag);
  bool operator==(const FileStamp&) const = default;

  [[nodiscard]] bool has_size_and_mtime_of(const FileStamp& other) const {
    return size == other.size && modified_ns == other.modified_ns;
  }
  // Its mtime, or an object's ETag. A copy may keep that.
  [[nodiscard]] std::int64_t version_of_content() const {
    return modified_ns == 0 && inode == 0 ? changed_ns : modified_ns;
  }
  // Names this version of the file with this canonical path. 0 without has_version().
  [[nodiscard]] std::uint64_t key_at(std::string_view path) const;
  // False for an object whose server gives nothing to tell its versions apart.
  [[nodiscard]] bool has_version() const { return size == 0 || *this != of_object(size, ""); }

  std::uint64_t inode;
  std::uint64_t size;
  std::int64_t modified_ns;
  std::int64_t changed_ns;
};

// The order of a walk that sorts each folder: "a/z" comes before "a.b".
bool comes_before(std::string_view a, std::string_view b);

// The path of a listed name: `root` if the name is empty, and the name if that is absolute.
std::string join_path(std::string_view root, std::string_view name);

// Files as they were at one time, laid end to end, each from the start of a page. It is a mapped
// image, so that a process opens a large one at little cost; docs/stored-formats.md has the layout.
// Immutable.
class Listing {
 public:
  static constexpr std::uint64_t kMostFiles = 50'000'000;

  struct File {
    std::uint64_t start;
    FileStamp stamp;
    std::uint64_t name_end;
  };
  static_assert(sizeof(File) == 48);

  class Builder {
   public:
    // `root` is for messages.
    explicit Builder(std::string root) : root_(std::move(root)) {}
    // Throws DataError past kMostFiles.
    void add(std::string_view name, const FileStamp& stamp);
    [[nodiscard]] std::uint64_t files() const { return files_.size(); }
    [[nodiscard]] Listing finish() const;

   private:
    std::string root_;
    std::int64_t made_ns_ = wall_clock_ns();
    ScratchArray<File> files_;
    ScratchArray<char> names_;
    std::uint64_t size_bytes_ = 0;
    std::uint64_t digest_ = 0;
  };

  // nullopt if the image is damaged, or of another version.
  static std::optional<Listing> open(Mapping image);

  [[nodiscard]] std::span<const std::byte> image() const { return image_.bytes(); }
  // When the listing was started, on the clock of file timestamps.
  [[nodiscard]] std::int64_t made_ns() const { return header().made_ns; }
  // A hash of the names, sizes and times.
  [[nodiscard]] std::uint64_t digest() const { return header().digest; }
  [[nodiscard]] std::uint64_t size_bytes() const { return header().size_bytes; }

  [[nodiscard]] std::span<const File> files() const {
    return {reinterpret_cast<const File*>(image_.data() + sizeof(Header)), header().files};
  }
  // Relative to the root.
  [[nodiscard]] std::string_view name(const File& file) const {
    const std::span<const File> all = files();
    const std::uint64_t start = &file == all.data() ? 0 : (&file - 1)->name_end;
    return {reinterpret_cast<const char*>(all.data() + all.size()) + start, file.name_end - start};
  }
  // Null if there is none. The files must have been added in the order of comes_before().
  [[nodiscard]] const File* find(std::string_view wanted) const;
  // The file whose pages hold `offset`, which is below size_bytes().
  [[nodiscard]] const File& file_at(std::uint64_t offset) const;

 private:
  struct Header {
    std::array<char, 8> magic;
    std::uint64_t version;
    std::int64_t made_ns;
    std::uint64_t digest;
    std::uint64_t size_bytes;
    std::uint64_t files;
  };
  static_assert(sizeof(Header) == 48);

  explicit Listing(Mapping image) : image_(std::move(image)) {}
  [[nodiscard]] const Header& header() const {
    return *reinterpret_cast<const Header*>(image_.data());
  }

  Mapping image_;
};

}  // namespace forebay
