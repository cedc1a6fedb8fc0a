#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/unpacked.hpp"

// Text in any encoding, as UTF-8.
namespace forebay::csv {

inline constexpr std::string_view kUtf8 = "utf-8";
inline constexpr std::string_view kUtf8Bom = "\xEF\xBB\xBF";
// What text is taken for if it is not UTF-8, and no encoding is stated.
inline constexpr std::string_view kWestern = "windows-1252";

inline bool is_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const char letter : text) bits |= static_cast<unsigned char>(letter);
  return bits < 0x80;
}

bool is_utf8(std::string_view text);

// Whether it could be in kWestern. Other scripts show themselves by whole words outside ASCII.
bool looks_western(std::string_view text);

// The name that iconv knows a stated encoding by; empty for none. Throws OptionError.
std::string checked_encoding(const std::string& stated);

// The kind of UTF-16 or UTF-32 that a file starts in, or else nothing.
std::string_view wide_encoding_of(std::string_view head);

// Whether delimiters, quotes and digits are the bytes that they are in ASCII.
bool extends_ascii(const std::string& encoding);

// `text` itself, or its copy in `spare`; nullopt if it is not in that encoding, which extends
// ASCII. An empty name stands for UTF-8 where that is valid, and kWestern elsewhere. Thread-safe.
std::optional<std::string_view> to_utf8(std::string_view text, std::string_view encoding,
                                        std::string& spare);

// Writes each file as UTF-8 with a BOM; or as it is, if neither it nor `stated` tells its encoding.
// What cannot be converted becomes a byte that UTF-8 forbids, so that the scan rejects just its
// row.
void transcode(const FileSet& files, const std::string& stated, Notes& notes, CopyWriter& out);

}  // namespace forebay::csv
