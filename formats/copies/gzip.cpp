#include <fmt/core.h>
#define ZLIB_CONST
#include <zlib.h>

#include "forebay/error.hpp"
#include "formats/copies/unpacked.hpp"
#include "io/sequential_reader.hpp"

namespace forebay {
namespace {

// Decompresses one stream, or several that are concatenated.
class Inflater {
 public:
  explicit Inflater(std::size_t piece_bytes) : piece_(piece_bytes) {
    constexpr int kEitherHeader = 32;
    if (::inflateInit2(&stream_, MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { ::inflateEnd(&stream_); }

  // Calls take(bytes) with the output of `input`, until take() returns false. Returns zlib's error
  // message, or null.
  template <class Take>
  const char* feed(Bytes input, Take take) {
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    fed_bytes_ += input.size();
    do {
      // Tapes pad a stream with zeros.
      for (; is_between_streams_ && stream_.avail_in > 0 && *stream_.next_in == 0;
           ++stream_.next_in)
        --stream_.avail_in;
      if (is_between_streams_ && stream_.avail_in == 0) break;
      stream_.next_out = reinterpret_cast<Bytef*>(piece_.data());
      stream_.avail_out = static_cast<uInt>(piece_.size());
      const int status = ::inflate(&stream_, Z_NO_FLUSH);
      if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return stream_.msg != nullptr ? stream_.msg : ::zError(status);
      is_between_streams_ = status == Z_STREAM_END;
      if (!take(Bytes(piece_).first(piece_.size() - stream_.avail_out))) break;
      if (is_between_streams_) ::inflateReset(&stream_);
    } while (stream_.avail_in > 0 || stream_.avail_out == 0);
    return nullptr;
  }

  [[nodiscard]] bool is_between_streams() const { return is_between_streams_; }
  [[nodiscard]] std::uint64_t used_bytes() const { return fed_bytes_ - stream_.avail_in; }

 private:
  z_stream stream_{};
  std::vector<std::byte> piece_;
  std::uint64_t fed_bytes_ = 0;
  bool is_between_streams_ = false;
};

// Guards against decompression bombs. Deflate reaches 1,032 to 1, and wide one-hot tables have
// reached 864. The ratio is over the whole dataset, or many small bombs would pass.
struct Inflation {
  static constexpr std::uint64_t kMostRatio = 900;
  static constexpr std::uint64_t kHarmlessBytes = 128 * kMiB;

  std::uint64_t packed_bytes = 0;  // Of the files before the current one.
  std::uint64_t unpacked_bytes = 0;
};

void inflate_file(SequentialReader& reader, Extent file, const std::string& path, CopyWriter& out,
                  Inflation& inflation, const OpenContext& context) {
  Inflater inflater(256 * kKiB);
  reader.read(file, [&](Bytes input) {
    const char* const trouble = inflater.feed(input, [&](Bytes bytes) {
      inflation.unpacked_bytes += bytes.size();
      const std::uint64_t packed_bytes = inflation.packed_bytes + inflater.used_bytes();
      if (inflation.unpacked_bytes >
          std::max(Inflation::kHarmlessBytes, Inflation::kMostRatio * packed_bytes)) {
        throw DataError(fmt::format(
            "{}: by offset {}, {} have unpacked to {}, past the limit of {} to 1, as a bomb would; "
            "if you trust it, unpack it yourself",
            path, inflater.used_bytes(), format_size(packed_bytes),
            format_size(inflation.unpacked_bytes), Inflation::kMostRatio));
      }
      out.write(bytes);
      return true;
    });
    if (trouble == nullptr) return;
    // Never skipped: the damage may lie far back, in data that was already accepted.
    throw DataError(fmt::format(
        "{}: its compressed data is damaged at or before offset {}: {}; restore it from a copy",
        path, inflater.used_bytes(), trouble));
  });
  inflation.packed_bytes += file.size;
  if (inflater.is_between_streams()) return;
  const std::string cut = fmt::format(
      "{}: its compressed data is cut short at offset {}; copy the file again", path, file.size);
  if (context.options.on_error == OnError::fail)
    throw DataError(cut + ", or set `on-error` to skip");
  out.mark_cut(cut);
}

}  // namespace

std::optional<std::string> inflate_head(std::string_view head) {
  std::string start;
  Inflater inflater(kPageBytes);
  const char* const trouble = inflater.feed(as_bytes(head), [&](Bytes bytes) {
    start += as_text(bytes);
    return start.size() < kPageBytes;
  });
  // zlib's header is only two bytes, and text may start with the same two.
  const bool is_gzip = head.starts_with("\x1F\x8B\x08");
  const bool has_shown_it =
      trouble == nullptr && (start.size() >= kPageBytes / 2 || inflater.is_between_streams());
  if (!is_gzip && !has_shown_it) return std::nullopt;
  return start;
}

FileSet inflate_files(const FileSet& files, bool (*is_compressed)(std::string_view head),
                      const OpenContext& context) {
  const auto unpack = [&](CopyWriter& out) {
    const Source& source = files.source();
    SequentialReader reader(
        source, context.options.dram.bytes / 2, [&](std::uint64_t offset, Bytes /*pages*/) {
          context.notes.progress("unpacking, MiB", offset / kMiB, divide_up(source.size(), kMiB));
        });
    Inflation inflation;
    for (std::size_t file = 0; file < files.size(); ++file) {
      const Extent extent = files.extent(file);
      if (is_compressed(as_text(reader.peek(extent.offset, std::min(extent.size, kPageBytes))))) {
        inflate_file(reader, extent, files.path(file), out, inflation, context);
      } else {
        reader.read(extent, [&](Bytes bytes) { out.write(bytes); });
      }
      out.end_file(files.relative_name(file));
    }
  };
  return unpacked(files, {"compressed", "unpack it once with gunzip", unpack}, context);
}

}  // namespace forebay
