#include "formats/tree/file_tree.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <bit>

#include "io/local/local_store.hpp"

namespace forebay {
namespace {

namespace fs = std::filesystem;

// Pieces are small enough to make small blocks of a small tree, and few enough to index at once.
constexpr std::uint64_t kFewestPieces = 4096;
constexpr std::uint64_t kLargestPieceBytes = kMiB;

class FileTree final : public Format {
 public:
  FileTree(FileSet files, std::string root, std::shared_ptr<const Listing> listing)
      : Format(std::move(files)), root_(std::move(root)), listing_(std::move(listing)) {}

  [[nodiscard]] std::string_view name() const override { return "tree"; }

  void scan(Scan& scan) const override {
    const std::uint64_t size = source().size();
    const std::uint64_t piece =
        std::clamp(std::bit_floor(size / kFewestPieces), kPageBytes, kLargestPieceBytes);
    for (std::uint64_t offset = 0; offset < size; offset += piece) {
      scan.append({offset, std::min(piece, size - offset)});
    }
  }

  [[nodiscard]] std::vector<Part> parts() const override {
    std::vector<Part> all;
    for (const Listing::File& file : listing_->files()) {
      all.push_back({file.stamp.key_at(join_path(root_, listing_->name(file))),
                     {file.start, file.stamp.size}});
    }
    return all;
  }

 private:
  std::string root_;
  std::shared_ptr<const Listing> listing_;
};

}  // namespace

Listing list_file_tree(const fs::path& root, const Excluded& excluded, Notes& notes) {
  Listing::Builder listing(root);
  struct stat status {};
  if (::stat(root.c_str(), &status) != 0) return listing.finish();
  if (S_ISREG(status.st_mode) && status.st_size > 0 &&
      ::faccessat(AT_FDCWD, root.c_str(), R_OK, AT_EACCESS) == 0)
    listing.add("", FileStamp::of(status));
  if (!S_ISDIR(status.st_mode)) return listing.finish();

  const auto wanted = [&](const std::string& name, const Store::Entry& entry) {
    return !excluded(root / name) && (entry.is_folder || entry.stamp.size > 0);
  };
  // A folder that cannot be listed is no error: the shim leaves its files to the program's own
  // reads.
  walk(LocalStore({}, notes, LocalStore::Unreadable::is_left_out), root, "", wanted, listing,
       notes);
  return listing.finish();
}

std::unique_ptr<Format> open_file_tree(const fs::path& root, std::shared_ptr<const Listing> listing,
                                       const IoSetup& io, Notes& notes) {
  FileSet files(open_local_files(root, listing, io, notes));
  return std::make_unique<FileTree>(std::move(files), root, std::move(listing));
}

}  // namespace forebay
