#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>
#include <locale.h>  // NOLINT(modernize-deprecated-headers): uselocale() is POSIX's.

#include <numeric>

#include "base/shared_library.hpp"
#include "formats/copies/compressed.hpp"
#include "formats/copies/packed_file.hpp"
#include "formats/copies/unpacked.hpp"
#include "formats/fields/names.hpp"

namespace forebay {
namespace {

// The members of one archive, through libarchive, as its central directory lists them.
class ZipReader {
 public:
  ZipReader(const FileSet& archives, std::size_t file) : archives_(archives), file_(file) {
    if (!archive_) throw std::bad_alloc();
    FOREBAY_SYMBOL(library_, archive_read_support_format_zip_seekable)(archive_.get());
    FOREBAY_SYMBOL(library_, archive_read_set_seek_callback)(archive_.get(), &seek);
    check(FOREBAY_SYMBOL(library_, archive_read_open)(archive_.get(), this, nullptr, &supply,
                                                      nullptr));
  }

  // The name of the next regular file.
  std::optional<std::string> next() {
    // libarchive gives names in the locale's encoding.
    static const locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    const std::unique_ptr<__locale_struct, locale_t (*)(locale_t)> restore(::uselocale(utf8),
                                                                           ::uselocale);
    for (archive_entry* entry = nullptr;;) {
      if (check(next_header_(archive_.get(), &entry)) == ARCHIVE_EOF) return std::nullopt;
      const char* const name = pathname_(entry);
      if (name != nullptr && filetype_(entry) == AE_IFREG) return name;
    }
  }

  // More of that file; 0 at its end.
  std::size_t read(std::span<std::byte> into) {
    return check(read_data_(archive_.get(), into.data(), into.size()));
  }
  [[nodiscard]] std::uint64_t position() const { return position_; }

 private:
  la_ssize_t check(la_ssize_t status) {
    if (error_) std::rethrow_exception(error_);
    if (status >= 0) return status;
    const char* const cause = FOREBAY_SYMBOL(library_, archive_error_string)(archive_.get());
    throw DataError(fmt::format(
        "{}: the ZIP archive cannot be read, at or before offset {}: {}; copy it again, or unzip "
        "it",
        archives_.path(file_), position_, trimmed(cause == nullptr ? "it is damaged" : cause)));
  }

  static la_ssize_t supply(archive* /*archive*/, void* reader, const void** bytes) {
    auto& self = *static_cast<ZipReader*>(reader);
    try {
      const std::uint64_t start = self.position_;
      if (start < self.held_at_ || start >= self.held_at_ + self.held_.size())
        self.held_ = self.archives_.read(self.file_, self.held_at_ = start, 8 * kMiB);
      const std::string_view piece =
          std::string_view(self.held_).substr(start - self.held_at_, 64 * kKiB);
      *bytes = piece.data();
      self.position_ += piece.size();
      return std::ssize(piece);
    } catch (const std::exception&) {
      self.error_ = std::current_exception();  // It must not unwind through C.
      return ARCHIVE_FATAL;
    }
  }

  static la_int64_t seek(archive* /*archive*/, void* reader, la_int64_t offset, int whence) {
    auto& self = *static_cast<ZipReader*>(reader);
    const std::uint64_t size = self.archives_.extent(self.file_).size;
    self.position_ = std::min(size, offset + (whence == SEEK_END   ? size
                                              : whence == SEEK_CUR ? self.position_
                                                                   : 0));
    return static_cast<la_int64_t>(self.position_);
  }

  const FileSet& archives_;
  std::size_t file_;
  std::uint64_t position_ = 0;
  std::uint64_t held_at_ = 0;
  std::string held_;
  std::exception_ptr error_;
  SharedLibrary library_{"libarchive.so.13", "libarchive13"};
  decltype(&archive_read_next_header) next_header_ =
      FOREBAY_SYMBOL(library_, archive_read_next_header);
  decltype(&archive_read_data) read_data_ = FOREBAY_SYMBOL(library_, archive_read_data);
  decltype(&archive_entry_pathname) pathname_ = FOREBAY_SYMBOL(library_, archive_entry_pathname);
  decltype(&archive_entry_filetype) filetype_ = FOREBAY_SYMBOL(library_, archive_entry_filetype);
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{
      FOREBAY_SYMBOL(library_, archive_read_new)(), FOREBAY_SYMBOL(library_, archive_read_free)};
};

void refuse_document(const std::string& path, std::string_view member) {
  if (member == "[Content_Types].xml" || member == "content.xml")
    throw DataError(
        path +
        ": not a dataset that Forebay reads: it is a spreadsheet or a document; export it as CSV");
  if (base_name(member) == "data.pkl")
    throw DataError(path +
                    ": not a dataset that Forebay reads: it has a pickle, and loading one runs "
                    "code; write its arrays as .npy");
}

// Each member is named "ARCHIVE//MEMBER" in the copy.
void unzip(const FileSet& archives, const OpenContext& context, CopyWriter& out) {
  std::vector<std::byte> piece(256 * kKiB);
  std::uint64_t unpacked_bytes = 0;
  for (std::size_t file = 0; file < archives.size(); ++file) {
    const std::string path = archives.path(file);
    ZipReader zip(archives, file);
    while (const std::optional<std::string> name = zip.next()) {
      refuse_document(path, *name);
      if (name->starts_with("__MACOSX/") || base_name(*name).starts_with('.')) continue;
      while (const std::size_t size = zip.read(piece)) {
        const std::uint64_t done = archives.extent(file).offset + zip.position();
        require_no_bomb(path, zip.position(), done, unpacked_bytes += size);
        context.notes.progress("unpacking, MiB", done / kMiB,
                               divide_up(archives.source().size(), kMiB));
        out.write(Bytes(piece).first(size));
      }
      out.end_file(fmt::format("{}//{}", archives.relative_name(file), trimmed(*name, "/")));
    }
  }
  if (unpacked_bytes == 0)
    throw DataError(archives.name() + ": the ZIP archive holds no data; write it again");
}

}  // namespace

FileSet unzipped(const FileSet& archives, const OpenContext& context) {
  const FileSet copy = unpacked(
      archives,
      {"a ZIP archive", "unzip it once", [&](CopyWriter& out) { unzip(archives, context, out); }},
      context);
  std::vector<std::string_view> names;
  for (std::size_t file = 0; file < copy.size(); ++file) {
    const std::string_view name = copy.relative_name(file);
    names.push_back(name.substr(name.find("//") + 2));
  }
  // Archives whose members have the same names are shards, and keep their own.
  if (archives.size() > 1 && std::set(names.begin(), names.end()).size() < names.size()) {
    for (std::size_t file = 0; file < copy.size(); ++file) names[file] = copy.relative_name(file);
  }
  // A folder that holds everything is the dataset's own.
  std::string root = archives.root();
  for (std::string_view top;
       !(top = names[0].substr(0, names[0].find('/') + 1)).empty() &&
       std::ranges::all_of(names, [&](auto name) { return name.starts_with(top); });) {
    root = join_path(root, trimmed(top, "/"));
    for (std::string_view& name : names) name.remove_prefix(top.size());
  }
  std::vector<std::size_t> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, comes_before, [&](std::size_t file) { return names[file]; });
  std::vector<std::string_view> sorted(names.size());
  std::ranges::transform(order, sorted.begin(), [&](std::size_t file) { return names[file]; });
  return copy.select_as(order, std::move(root), sorted);
}

}  // namespace forebay
