#include "formats/format.hpp"

#include <fmt/core.h>

#include "forebay/error.hpp"
#include "formats/lmdb.hpp"
#include "io/extent_reader.hpp"

namespace forebay {
namespace {

std::filesystem::path data_file(const std::filesystem::path& path) {
  std::error_code error;  // Opening the file reports it.
  if (!std::filesystem::is_directory(path, error)) return path;
  std::filesystem::path file = path / "data.mdb";
  if (!std::filesystem::exists(file, error) && !error) {
    throw DataError(
        fmt::format("{}: this directory has no data.mdb; name an LMDB's directory or its data file",
                    path.string()));
  }
  return file;
}

}  // namespace

std::unique_ptr<Format> open_format(const std::filesystem::path& path, const Options& options,
                                    const IoSetup& io, Notes& notes) {
  auto source = std::make_unique<LocalFile>(data_file(path), io, notes);
  if (source->size() == 0) {
    throw DataError(
        fmt::format("{}: the file is empty; copy or write the dataset again", source->name()));
  }
  const std::vector<std::byte> head =
      ExtentReader(*source, kPageBytes).copy({0, std::min(source->size(), kPageBytes)});
  if (looks_like_lmdb(head)) return open_lmdb(std::move(source), head, options.database);
  throw DataError(fmt::format(
      "{}: not a dataset that Forebay reads: it has no LMDB header at offset 0; name an LMDB's "
      "directory or its data file",
      source->name()));
}

}  // namespace forebay
