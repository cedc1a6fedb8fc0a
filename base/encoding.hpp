#pragma once

#include <iconv.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

// Text is in UTF-8, unless a byte-order mark or the option `encoding` says otherwise. Nothing is
// guessed, and iconv does all the decoding.
namespace forebay {

inline constexpr std::string_view kUtf8 = "utf-8";
inline constexpr std::string_view kUtf8Bom = "\xEF\xBB\xBF";
// The remedy in errors about text that cannot be decoded.
inline constexpr std::string_view kAdviceOnEncoding =
    "set `encoding` to the one that the file was saved in, such as windows-1252";

inline bool is_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const char letter : text) bits |= static_cast<unsigned char>(letter);
  return bits < 0x80;
}

// iconv's name for the user's encoding; UTF-8 if `stated` is empty. Throws OptionError.
std::string checked_encoding(const std::string& stated);

// The encoding that the byte-order mark at the start of a file names; empty if it has none.
std::string_view marked_encoding(std::string_view head);

// `text` itself if it is ASCII, or else its copy in `spare`; nullopt if it is not in `encoding`,
// which must extend ASCII. Thread-safe.
std::optional<std::string_view> to_utf8(std::string_view text, std::string_view encoding,
                                        std::string& spare);
bool is_utf8(std::string_view text);

// Normalizes UTF-8 to NFC, since macOS often stores accents apart from their letters. Returns
// `text` itself, or a copy that is valid until this thread's next call.
std::string_view composed(std::string_view text);

// Turns a text into UTF-8, a piece at a time. Undecodable input becomes the byte FF, which UTF-8
// forbids, so only the line that contains it is rejected.
class Transcoder {
 public:
  // `encoding` comes from checked_encoding().
  explicit Transcoder(std::string_view encoding);
  // For a file that starts with `head`. Its byte-order mark, if any, overrides `stated`.
  static Transcoder of_file(std::string_view head, const std::string& stated);

  // Appends to `out`. A character that is cut off waits for the next piece. After the last piece,
  // another text may follow.
  void append(std::string_view piece, bool is_last, std::string& out);

  [[nodiscard]] const std::string& encoding() const { return encoding_; }
  // The size of an ASCII character in this encoding.
  [[nodiscard]] std::size_t unit_bytes() const;

 private:
  std::string encoding_;
  std::unique_ptr<void, int (*)(iconv_t)> state_{nullptr, ::iconv_close};
  std::string pending_;
};

}  // namespace forebay
