#include "formats/signatures.hpp"

#include "base/option_table.hpp"
#include "formats/csv/csv.hpp"
#include "formats/gzip.hpp"
#include "formats/lmdb/lmdb.hpp"
#include "formats/npy/npy.hpp"
#include "formats/recordio.hpp"
#include "formats/tar.hpp"
#include "formats/tfrecord.hpp"

namespace forebay {
namespace {

struct Stranger {
  std::string_view magic;
  std::string_view advice;
};
constexpr auto kStrangers = std::to_array<Stranger>({
    {"PK\3\4",
     "it is a ZIP archive, such as an .npz or a spreadsheet; unzip it, or save it as CSV"},
    {"PAR1", "it is a Parquet file; write it as CSV or .npy"},
    {"ARROW1", "it is an Arrow file; write it as CSV or .npy"},
    {"\x89HDF\r\n", "it is an HDF5 file; write its arrays as .npy"},
    {"SQLite format 3", "it is an SQLite database; export it as CSV"},
    {"\x80\x04\x95", "it is a pickle, and loading one runs code; write it as .npy"},
    {"\x80\x05\x95", "it is a pickle, and loading one runs code; write it as .npy"},
    {"<!DOCTYPE ", "it is a web page, as a failed download leaves; download it again"},
    {"<!doctype ", "it is a web page, as a failed download leaves; download it again"},
    {"<html", "it is a web page, as a failed download leaves; download it again"},
    {"<?xml ", "it is XML, such as a server's refusal; download it again, or save it as CSV"},
    {"version https://git-lfs", "it is only a Git LFS pointer; run `git lfs pull`"},
    {"{\"", "it is JSON; write it as CSV, or as WebDataset shards"},
    {"[{\"", "it is JSON; write it as CSV, or as WebDataset shards"},
    {"BZh9", "it is compressed with bzip2; unpack it"},
    {"\xFD"
     "7zXZ",
     "it is compressed with xz; unpack it"},
    {"\x28\xB5\x2F\xFD", "it is compressed with zstd; unpack it"},
});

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

FormatKind format_named(std::string_view name) {
  struct Named {
    std::string_view name;
  };
  // In the order of the enum.
  static constexpr auto kNames = std::to_array<Named>({{"lmdb"},
                                                       {"leveldb"},
                                                       {"recordio"},
                                                       {"recordio-protobuf"},
                                                       {"tfrecord"},
                                                       {"tar"},
                                                       {"npy"},
                                                       {"csv"},
                                                       {"files"},
                                                       {"list"}});
  return blaming(
      "format", [&] { return static_cast<FormatKind>(&find_named(kNames, name) - kNames.data()); });
}

std::optional<FormatKind> kind_of(std::string_view head) {
  if (const std::optional<FormatKind> kind = binary_kind_of(head)) return kind;
  if (find_stranger(head) == nullptr && !head.empty() && looks_like_text(head))
    return FormatKind::csv;
  return std::nullopt;
}

bool is_compressed(std::string_view head) { return !binary_kind_of(head) && inflate_head(head); }

std::string_view advice_on_stranger(std::string_view head) {
  const Stranger* const stranger = find_stranger(head);
  return stranger != nullptr ? stranger->advice
                             : "no header of a format is at offset 0; if its start is damaged, "
                               "restore it from a copy; "
                               "if each file is one record, set `format` to files";
}

}  // namespace forebay
