#include <fmt/core.h>

#include "forebay/error.hpp"
#include "formats/copies/unpacked.hpp"
#include "formats/npy/array.hpp"
#include "io/extent_reader.hpp"

namespace forebay::npy {
namespace {

// In Fortran order the file is a series of columns, each with one item of every row. Returns the
// offset of a column's item within a C-order row.
std::uint64_t place_in_row(const Array& array, std::uint64_t column) {
  std::uint64_t place = 0;
  for (const std::uint64_t length : std::span(array.shape).subspan(1)) {
    place = place * length + column % length;
    column /= length;
  }
  return place * array.item_bytes;
}

// Works on a band of rows at a time, which reads one range of every column.
void transpose(const FileSet& files, std::size_t file, const Array& array, CopyWriter& out,
               const OpenContext& context) {
  const Extent whole = files.extent(file);
  const std::uint64_t needed = array.header.size() + array.rows() * array.row_bytes;
  if (whole.size < needed) {
    // Never skipped: every row is incomplete.
    throw DataError(fmt::format(
        "{}: record 0 at offset {}: the array needs {} bytes, but the file is cut short after {}; "
        "copy the file again",
        files.path(file), array.header.size(), needed, whole.size));
  }
  out.write(as_bytes(array.header));
  if (array.rows() == 0) return;
  const std::uint64_t item = array.item_bytes;
  const std::uint64_t band_rows = std::clamp<std::uint64_t>(
      std::min(context.options.dram.bytes / 4 / array.row_bytes, 4 * kMiB / item), 1, array.rows());
  const Mapping band = Mapping::anonymous(band_rows * array.row_bytes);
  ExtentReader reader(files.source(), std::max(8 * kMiB, ExtentReader::buffer_bytes_for(item)));
  for (std::uint64_t first = 0; first < array.rows(); first += band_rows) {
    const std::uint64_t rows = std::min(band_rows, array.rows() - first);
    reader.read(
        array.row_bytes / item,
        [&](std::uint64_t column) {
          return Extent{whole.offset + array.header.size() + (column * array.rows() + first) * item,
                        rows * item};
        },
        [&](std::uint64_t column, Bytes items) {
          std::byte* const to = band.data() + place_in_row(array, column);
          for (std::uint64_t row = 0; row < rows; ++row)
            std::memcpy(to + row * array.row_bytes, &items[row * item], item);
        });
    out.write(band.bytes().first(rows * array.row_bytes));
    context.notes.progress("unpacking, rows", first + rows, array.rows());
  }
}

void copy_file(const FileSet& files, std::size_t file, CopyWriter& out) {
  constexpr std::uint64_t kPieceBytes = 8 * kMiB;
  for (std::uint64_t offset = 0; offset < files.extent(file).size; offset += kPieceBytes)
    out.write(as_bytes(files.read(file, offset, kPieceBytes)));
}

}  // namespace

FileSet in_c_order(const FileSet& files, std::span<const Array> arrays,
                   const OpenContext& context) {
  const auto unpack = [&](CopyWriter& out) {
    for (std::size_t file = 0; file < files.size(); ++file) {
      arrays[file].is_strided ? transpose(files, file, arrays[file], out, context)
                              : copy_file(files, file, out);
      out.end_file(files.relative_name(file));
    }
  };
  return unpacked(files,
                  {"in Fortran order", "save it again through numpy.ascontiguousarray", unpack},
                  context);
}

}  // namespace forebay::npy
