#include "formats/registry/signatures.hpp"

#include <fmt/core.h>

#include "base/encoding.hpp"
#include "base/option_table.hpp"
#include "formats/copies/gzip.hpp"
#include "formats/lmdb/lmdb.hpp"
#include "formats/npy/npy.hpp"
#include "formats/recordio/recordio.hpp"
#include "formats/tar/tar.hpp"
#include "formats/tfrecord/tfrecord.hpp"

namespace forebay {
namespace {

struct NamedFormat {
  std::string_view name;
};
// In the order of FormatKind.
constexpr auto kFormatNames = std::to_array<NamedFormat>({{"lmdb"},
                                                          {"leveldb"},
                                                          {"recordio"},
                                                          {"recordio-protobuf"},
                                                          {"tfrecord"},
                                                          {"tar"},
                                                          {"npy"},
                                                          {"csv"},
                                                          {"files"},
                                                          {"list"}});

// A table would hash text, and round numbers to float32; a tar keeps any bytes.
constexpr std::string_view kRewrite =
    "write its columns of numbers as .npy, or its rows as WebDataset shards";
constexpr std::string_view kDownload = "download it again";

struct Stranger {
  std::string_view magic;
  std::string_view kind;
  std::string_view remedy;
};
constexpr auto kStrangers = std::to_array<Stranger>({
    {"PK\3\4", "a ZIP archive, such as an .npz or a spreadsheet",
     "unzip it, or export a spreadsheet as CSV"},
    {"PAR1", "a Parquet file", kRewrite},
    {"ARROW1", "an Arrow file", kRewrite},
    {"\x89HDF\r\n", "an HDF5 file", "write its arrays as .npy"},
    {"SQLite format 3", "an SQLite database", kRewrite},
    {"\x80\x04\x95", "a pickle, and loading one runs code", "write its arrays as .npy"},
    {"\x80\x05\x95", "a pickle, and loading one runs code", "write its arrays as .npy"},
    {"<!DOCTYPE ", "a web page, as a failed download leaves", kDownload},
    {"<!doctype ", "a web page, as a failed download leaves", kDownload},
    {"<html", "a web page, as a failed download leaves", kDownload},
    {"<?xml ", "XML", "if that is a server's refusal, download it again"},
    {"version https://git-lfs", "only a Git LFS pointer", "run `git lfs pull`"},
    {"{\"", "JSON", kRewrite},
    {"[{\"", "JSON", kRewrite},
    {"BZh9", "compressed with bzip2", "unpack it"},
    {"\xFD"
     "7zXZ",
     "compressed with xz", "unpack it"},
    {"\x28\xB5\x2F\xFD", "compressed with zstd", "unpack it"},
});

// Colour codes, a NUL that pads a name and DOS's end of file do turn up in tables. Most binary data
// has one control character in nine.
bool looks_like_text(std::string_view head) {
  if (!marked_encoding(head).empty()) return true;
  const std::size_t controls = std::ranges::count_if(head, [](unsigned char letter) {
    return letter < ' ' && (letter < '\t' || letter > '\r') && letter != '\x1B';
  });
  const bool has_lines = head.find_first_of("\n\r") != std::string_view::npos;
  return has_lines ? controls <= 1 + head.size() / 100
                   : controls == 0 && is_utf8(head.substr(0, 1));
}

const Stranger* find_stranger(std::string_view head) {
  const auto* const found = std::ranges::find_if(
      kStrangers, [&](const Stranger& stranger) { return head.starts_with(stranger.magic); });
  return found == kStrangers.end() ? nullptr : found;
}

std::optional<FormatKind> binary_kind_of(std::string_view head) {
  // Those with a checksum first: a length or a member's name may start as anything does.
  if (looks_like_tfrecord(head)) return FormatKind::tfrecord;
  if (looks_like_tar(head)) return FormatKind::tar;
  if (looks_like_lmdb(head)) return FormatKind::lmdb;
  if (looks_like_recordio(head)) return FormatKind::recordio;
  if (looks_like_npy(head)) return FormatKind::npy;
  if (looks_like_image(head)) return FormatKind::files;
  return std::nullopt;
}

}  // namespace

bool looks_like_image(std::string_view head) {
  return head.starts_with("\xFF\xD8\xFF") || head.starts_with("\x89PNG");
}

bool is_png_of_16_bits(std::string_view head) {
  constexpr std::size_t kDepthAt = 24;
  return head.starts_with("\x89PNG") && head.size() > kDepthAt && head[kDepthAt] == 16;
}

FormatKind format_named(std::string_view name) {
  return blaming("format", [&] {
    return static_cast<FormatKind>(&find_named(kFormatNames, name) - kFormatNames.data());
  });
}

std::optional<FormatKind> kind_of(std::string_view head) {
  if (const std::optional<FormatKind> kind = binary_kind_of(head)) return kind;
  if (find_stranger(head) == nullptr && !head.empty() && looks_like_text(head))
    return FormatKind::csv;
  return std::nullopt;
}

bool is_compressed(std::string_view head) { return !binary_kind_of(head) && inflate_head(head); }

std::string advice_on_stranger(std::string_view head) {
  if (const Stranger* const stranger = find_stranger(head))
    return fmt::format("it is {}; {}", stranger->kind, stranger->remedy);
  return "no header of a format is at offset 0; if each file is one record, set `format` to "
         "files; if it is text in UTF-16 with no byte-order mark, set `encoding`";
}

std::string describe_stranger(std::string_view head, std::string_view format) {
  const std::optional<FormatKind> kind = kind_of(head);
  const Stranger* const stranger = kind ? nullptr : find_stranger(head);
  std::string what = stranger != nullptr ? std::string(stranger->kind) : "";
  if (kind) {
    const std::string_view name = kFormatNames[static_cast<std::size_t>(*kind)].name;
    if (format.starts_with(name)) return "";
    what = kind == FormatKind::csv     ? "text"
           : kind == FormatKind::files ? "an image"
                                       : fmt::format("in the format {}", name);
  }
  if (what.empty()) return "";
  if (stranger != nullptr && stranger->remedy == kDownload) return advice_on_stranger(head);
  return fmt::format(
      "the dataset is read as {}, but this file is {}; name only the dataset's "
      "files, with a pattern, and check `format`",
      format, what);
}

}  // namespace forebay
