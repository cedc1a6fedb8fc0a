#include "formats/file_tree.hpp"

#include <fmt/core.h>

#include <bit>

#include "forebay/error.hpp"
#include "io/file_reader.hpp"

namespace forebay {
namespace {

namespace fs = std::filesystem;

// Pieces are small enough to make small blocks of a small tree, and few enough to index at once.
constexpr std::uint64_t kFewestPieces = 4096;
constexpr std::uint64_t kLargestPieceBytes = kMiB;
// Files opened to tell whether a stretch is in the page cache.
constexpr std::uint64_t kSampledFiles = 4;

class TreeSource final : public Source {
 public:
  TreeSource(fs::path root, std::shared_ptr<const Listing> listing, IoSetup io, Notes& notes)
      : root_(std::move(root)), listing_(std::move(listing)), io_(std::move(io)), notes_(notes) {}

  [[nodiscard]] std::string name() const override { return root_.string(); }
  [[nodiscard]] std::uint64_t size() const override { return listing_->size_bytes(); }
  [[nodiscard]] Identity identity() const override {
    return {root_.string() + std::string("\0\0files", 7), std::to_string(listing_->digest())};
  }
  [[nodiscard]] bool is_on_device(std::uint64_t device) const override {
    struct stat status {};
    return ::stat(path_of(listing_->files().front()).c_str(), &status) == 0 &&
           status.st_dev == device;
  }
  [[nodiscard]] std::string method() const override { return io_.queue_name; }

  [[nodiscard]] bool is_in_memory(Extent pages) const override {
    const Listing::File* previous = nullptr;
    for (std::uint64_t sample = 0; sample < kSampledFiles; ++sample) {
      const Listing::File& file =
          listing_->file_at(pages.offset + (pages.size - 1) * sample / (kSampledFiles - 1));
      if (&file == std::exchange(previous, &file)) continue;
      const std::uint64_t start = left_after(pages.offset, file.start);
      try {
        if (!open(file)->is_in_memory({start, pages.end() - file.start - start})) return false;
      } catch (const DataError&) {
        return false;  // Reading it will report that.
      }
    }
    return true;
  }

  [[nodiscard]] std::unique_ptr<Reader> open_reader() const override {
    const Listing::File* latest = nullptr;
    std::shared_ptr<const LocalFile> opened;
    return std::make_unique<FileReader>(
        [this, latest, opened](std::uint64_t offset) mutable {
          const Listing::File& file = listing_->file_at(offset);
          if (&file != latest) opened = open(file);
          latest = &file;
          return FileReader::Place{opened, offset - file.start};
        },
        io_.make_queue());
  }

 private:
  [[nodiscard]] fs::path path_of(const Listing::File& file) const {
    const std::string_view name = listing_->name(file);
    return name.empty() ? root_ : root_ / name;
  }

  [[nodiscard]] std::shared_ptr<const LocalFile> open(const Listing::File& file) const {
    auto opened = std::make_shared<LocalFile>(path_of(file), io_, notes_, name());
    if (opened->stamp() == file.stamp) return opened;
    throw DataError(fmt::format("{}: the file has changed since it was listed", opened->name()));
  }

  fs::path root_;
  std::shared_ptr<const Listing> listing_;
  IoSetup io_;
  Notes& notes_;
};

class FileTree final : public Format {
 public:
  explicit FileTree(TreeSource source) : source_(std::move(source)) {}

  [[nodiscard]] std::string_view name() const override { return "files"; }
  [[nodiscard]] const Source& source() const override { return source_; }
  [[nodiscard]] Source::Identity identity() const override { return source_.identity(); }
  [[nodiscard]] std::vector<const Decoder*> decoders() const override { return {&bytes_decoder()}; }

  ScanResult scan(IndexBuilder& index, Notes& /*notes*/) const override {
    const std::uint64_t size = source_.size();
    const std::uint64_t piece =
        std::clamp(std::bit_floor(size / kFewestPieces), kPageBytes, kLargestPieceBytes);
    for (std::uint64_t offset = 0; offset < size; offset += piece) {
      index.add(offset, {offset, std::min(piece, size - offset)});
    }
    return {};
  }

 private:
  TreeSource source_;
};

}  // namespace

std::unique_ptr<Format> open_file_tree(const fs::path& root, std::shared_ptr<const Listing> listing,
                                       const IoSetup& io, Notes& notes) {
  return std::make_unique<FileTree>(TreeSource(root, std::move(listing), io, notes));
}

}  // namespace forebay
