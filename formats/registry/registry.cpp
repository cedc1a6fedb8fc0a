#include "formats/registry/registry.hpp"

#include <fmt/core.h>

#include "base/options/table.hpp"
#include "formats/copies/codecs.hpp"

// One line for each format, naming the FormatType that its folder defines.
#define FOREBAY_FORMATS(X)   \
  X(kLmdbFormat)             \
  X(kLevelDbFormat)          \
  X(kRecordIoFormat)         \
  X(kRecordIoProtobufFormat) \
  X(kTfRecordFormat)         \
  X(kTarFormat)              \
  X(kNpyFormat)              \
  X(kParquetFormat)          \
  X(kArrowFormat)            \
  X(kMdsFormat)              \
  X(kTokensFormat)           \
  X(kJsonLinesFormat)        \
  X(kCsvFormat)              \
  X(kFilesFormat)            \
  X(kListFormat)

namespace forebay {

#define FOREBAY_DECLARE(type) extern const FormatType type;
FOREBAY_FORMATS(FOREBAY_DECLARE)

namespace {

using Evidence = FormatType::Evidence;

constexpr std::string_view kRewrite = "write its rows as Parquet";
constexpr std::string_view kJsonLines = "write one object on each line, as JSONL has them";
constexpr std::string_view kDownload = "download it again";

struct UnsupportedFile {
  std::string_view magic;
  std::string_view kind;
  std::string_view remedy;
};
constexpr auto kUnsupportedFiles = std::to_array<UnsupportedFile>({
    {"PK\3\4", "a ZIP archive", "unzip it"},
    {"\x89HDF\r\n", "an HDF5 file", "write its arrays as .npy"},
    {"SQLite format 3", "an SQLite database", kRewrite},
    {"\x80\x04\x95", "a pickle, and loading one runs code", "write its arrays as .npy"},
    {"\x80\x05\x95", "a pickle, and loading one runs code", "write its arrays as .npy"},
    {"<!DOCTYPE ", "a web page, as a failed download leaves", kDownload},
    {"<!doctype ", "a web page, as a failed download leaves", kDownload},
    {"<html", "a web page, as a failed download leaves", kDownload},
    {"<?xml ", "XML", "if that is a server's refusal, download it again"},
    {"version https://git-lfs", "only a Git LFS pointer", "run `git lfs pull`"},
    {"{\"", "JSON", kJsonLines},
    {"[{\"", "JSON", kJsonLines},
    {"BZh9", "compressed with bzip2", "unpack it"},
});

const UnsupportedFile* find_unsupported(std::string_view head) {
  const auto* const found = std::ranges::find_if(
      kUnsupportedFiles, [&](const UnsupportedFile& file) { return head.starts_with(file.magic); });
  return found == kUnsupportedFiles.end() ? nullptr : found;
}

}  // namespace

std::span<const FormatType> format_types() {
#define FOREBAY_LIST(type) (type),
  static const std::array types{FOREBAY_FORMATS(FOREBAY_LIST)};
  return types;
}

const FormatType& format_named(std::string_view name) {
  return *with_option_name("format", [&] { return &find_named(format_types(), name); });
}

const FormatType* format_of(std::string_view head) {
  // Checksums come first, since a length or a member's name may start with any magic number.
  for (const Evidence evidence : {Evidence::checksum, Evidence::magic, Evidence::text}) {
    if (evidence == Evidence::text && is_unsupported_file(head)) break;
    for (const FormatType& type : format_types()) {
      if (type.evidence == evidence && type.matches != nullptr && type.matches(head)) return &type;
    }
  }
  return nullptr;
}

bool is_compressed(std::string_view head) {
  const FormatType* const type = format_of(head);
  return (type == nullptr || type->evidence == Evidence::text) && inflate_head(head);
}

bool is_unsupported_file(std::string_view head) { return find_unsupported(head) != nullptr; }

std::string advice_on_unknown_file(std::string_view head) {
  if (const UnsupportedFile* const file = find_unsupported(head))
    return fmt::format("it is {}; {}", file->kind, file->remedy);
  return "no header of a format is at offset 0; if each file is one record, set `format` to "
         "files; if it has bare tokens, set `token-type`; if it is text in UTF-16 with no "
         "byte-order mark, set `encoding`";
}

std::string describe_foreign_file(std::string_view head, std::string_view format) {
  // That reader has better advice for a JSON array.
  if (format == "jsonl" && trimmed(head).starts_with('[')) return "";
  std::string what;
  if (const FormatType* const type = format_of(head)) {
    if (format.starts_with(type->name)) return "";
    what = type->description.empty() ? fmt::format("in the format {}", type->name)
                                     : std::string(type->description);
  } else {
    const UnsupportedFile* const file = find_unsupported(head);
    if (file == nullptr) return "";
    if (file->remedy == kDownload) return advice_on_unknown_file(head);
    what = file->kind;
  }
  return fmt::format(
      "the dataset is read as {}, but this file is {}; name only the dataset's "
      "files, with a pattern, and check `format`",
      format, what);
}

}  // namespace forebay
