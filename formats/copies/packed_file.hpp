#pragma once

#include <fmt/core.h>

#include "formats/copies/codecs.hpp"
#include "io/peek_reader.hpp"

namespace forebay {

// The content of a file that may be compressed, from front to back. For one thread at a time.
class PackedFile {
 public:
  // `reader`, which has the `file`, must outlive it.
  PackedFile(PeekReader& reader, Extent file, std::string path, bool is_compressed)
      : reader_(reader), file_(file), path_(std::move(path)) {
    if (is_compressed) decompressor_ = Decompressor::for_file(as_text(next_input()));
  }

  // Returns how much of `into` it has filled: all, unless the content ends. Throws DataError.
  std::size_t read(std::span<std::byte> into) {
    std::span output = into;
    while (!output.empty()) {
      const Bytes given = next_input();
      Bytes input = given;
      const std::size_t room = output.size();
      const char* const trouble =
          decompressor_ ? decompressor_->advance(input, output) : copy(input, output);
      used_bytes_ += given.size() - input.size();
      // Never skipped: the damage may lie far back, in data that was already accepted.
      if (trouble != nullptr) {
        throw DataError(fmt::format(
            "{}: its compressed data is damaged at or before offset {}: {}; restore it from a copy",
            path_, used_bytes_, trouble));
      }
      if (given.empty() && output.size() == room) break;
    }
    return into.size() - output.size();
  }

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::uint64_t used_bytes() const { return used_bytes_; }
  // Once the content has ended.
  [[nodiscard]] bool is_cut() const {
    return decompressor_ && !decompressor_->is_between_streams();
  }

 private:
  Bytes next_input() {
    const std::uint64_t offset = file_.offset + used_bytes_;
    const std::uint64_t size = std::min(file_.end(), round_up(offset + 1, kMiB)) - offset;
    return size == 0 ? Bytes() : reader_.peek(offset, size);
  }

  static const char* copy(Bytes& input, std::span<std::byte>& output) {
    const std::size_t size = std::min(input.size(), output.size());
    std::copy_n(input.data(), size, output.data());
    input = input.subspan(size);
    output = output.subspan(size);
    return nullptr;
  }

  PeekReader& reader_;
  Extent file_;
  std::string path_;
  std::unique_ptr<Decompressor> decompressor_;  // Null if it is not compressed.
  std::uint64_t used_bytes_ = 0;
};

// Guards against decompression bombs. Deflate reaches 1,032 to 1, and wide one-hot tables have
// reached 864. The sizes are of the whole dataset so far, or many small bombs would pass.
inline void require_no_bomb(const std::string& path, std::uint64_t offset,
                            std::uint64_t packed_bytes, std::uint64_t unpacked_bytes) {
  constexpr std::uint64_t kMostRatio = 900;
  constexpr std::uint64_t kHarmlessBytes = 128 * kMiB;
  if (unpacked_bytes <= std::max(kHarmlessBytes, kMostRatio * packed_bytes)) return;
  throw DataError(fmt::format(
      "{}: by offset {}, {} have unpacked to {}, past the limit of {} to 1, as a bomb would; "
      "if you trust it, unpack it yourself",
      path, offset, format_size(packed_bytes), format_size(unpacked_bytes), kMostRatio));
}

}  // namespace forebay
