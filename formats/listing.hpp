#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "formats/scratch.hpp"
#include "io/local_file.hpp"

namespace forebay {

// The files under a path as they were at one time, laid end to end in path order, each from the
// start of a page. It is a mapped image, so that a process opens a large one at little cost;
// docs/architecture.md has the layout. Immutable.
class Listing {
 public:
  static constexpr std::uint64_t kMostFiles = 50'000'000;

  struct File {
    std::uint64_t start;
    FileStamp stamp;
    std::uint64_t name_end;
  };
  static_assert(sizeof(File) == 48);

  // Whether to leave out a file, or all of a directory.
  using Excluded = std::function<bool(const std::filesystem::path& path)>;

  // Follows links. Lists the regular files that are readable and not empty; if `root` is one, its
  // name is "". Throws DataError past kMostFiles.
  static Listing walk(const std::filesystem::path& root, const Excluded& excluded, Notes& notes);
  // nullopt if the image is damaged, or of another version.
  static std::optional<Listing> open(Mapping image);

  [[nodiscard]] std::span<const std::byte> image() const { return image_.bytes(); }
  // When the walk began, on the clock of files' times.
  [[nodiscard]] std::int64_t made_ns() const { return header().made_ns; }
  // Of the names, sizes and times.
  [[nodiscard]] std::uint64_t digest() const { return header().digest; }
  [[nodiscard]] std::uint64_t size_bytes() const { return header().size_bytes; }

  [[nodiscard]] std::span<const File> files() const {
    return {reinterpret_cast<const File*>(image_.data() + sizeof(Header)), header().files};
  }
  // Relative to the root.
  [[nodiscard]] std::string_view name(const File& file) const;
  // Null if there is none.
  [[nodiscard]] const File* find(std::string_view wanted) const;
  // The one whose pages hold `offset`, which is below size_bytes().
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
