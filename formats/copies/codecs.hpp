#pragma once

#include <memory>
#include <optional>

#include "base/text.hpp"

namespace forebay {

// Decompresses one stream, or several that are concatenated. For one thread at a time.
class Decompressor {
 public:
  // For a file that starts with `head`: zstd or xz, or else gzip or zlib. Throws Error if the
  // library is not installed.
  static std::unique_ptr<Decompressor> for_file(std::string_view head);

  virtual ~Decompressor() = default;

  // Takes from the front of `input` and fills the front of `output`, and shortens both. It does
  // neither only if it needs more of one. Returns the library's message on damage, or else null.
  virtual const char* advance(Bytes& input, std::span<std::byte>& output) = 0;
  // Whether the input may end here.
  [[nodiscard]] bool is_between_streams() const { return is_between_streams_; }

 protected:
  // Tapes pad a stream with zeros, and so may xz.
  void skip_padding(Bytes& input) const {
    while (is_between_streams_ && !input.empty() && input[0] == std::byte{0})
      input = input.subspan(1);
  }

  bool is_between_streams_ = false;
};

bool starts_like_zstd_or_xz(std::string_view head);

// zstd gives nothing before it has a whole block.
inline constexpr std::size_t kPackedHeadBytes = std::size_t{132} << 10U;

// Decompresses a page at most from the start of a file; nullopt unless the file is compressed.
std::optional<std::string> inflate_head(std::string_view head);

}  // namespace forebay
