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
  using Format::Format;

  [[nodiscard]] std::string_view name() const override { return "tree"; }

  void scan(Scan& scan) const override {
    const std::uint64_t size = source().size();
    const std::uint64_t piece =
        std::clamp(std::bit_floor(size / kFewestPieces), kPageBytes, kLargestPieceBytes);
    for (std::uint64_t offset = 0; offset < size; offset += piece) {
      scan.append({offset, std::min(piece, size - offset)});
    }
  }
};

}  // namespace

Listing list_file_tree(const fs::path& root, const Excluded& excluded, Notes& notes) {
  const auto can_be_read = [](const fs::path& file, const FileStamp& stamp) {
    return stamp.size > 0 && ::faccessat(AT_FDCWD, file.c_str(), R_OK, AT_EACCESS) == 0;
  };
  Listing::Builder listing(root);
  struct stat status {};
  if (::stat(root.c_str(), &status) != 0) return listing.finish();
  if (S_ISREG(status.st_mode) && can_be_read(root, FileStamp::of(status)))
    listing.add("", FileStamp::of(status));
  if (!S_ISDIR(status.st_mode)) return listing.finish();

  const auto wanted = [&](const std::string& name, const Store::Entry& entry) {
    return !excluded(root / name) && (entry.is_folder || can_be_read(root / name, entry.stamp));
  };
  // A folder that cannot be listed is no error: the shim leaves its files to the program's own
  // reads.
  walk(LocalStore({}, notes, LocalStore::Unlistable::is_empty), root, "", wanted, listing, notes);
  return listing.finish();
}

std::unique_ptr<Format> open_file_tree(const fs::path& root, std::shared_ptr<const Listing> listing,
                                       const IoSetup& io, Notes& notes) {
  return std::make_unique<FileTree>(FileSet(open_local_files(root, std::move(listing), io, notes)));
}

}  // namespace forebay
