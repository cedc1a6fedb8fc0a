#pragma once

#include <string>
#include <string_view>

// Encodings and digests for requests. Each loads libcurl or Nettle at first use, and throws Error
// if the library is missing.
namespace forebay::remote {

// Escapes every byte except letters, digits, "-._~" and the bytes in `kept`.
std::string percent_encoded(std::string_view text, std::string_view kept = "");
// A percent sign without two hex digits stays as it is.
std::string percent_decoded(const std::string& text);

std::string base64_encoded(std::string_view bytes);
std::string hex_encoded(std::string_view bytes);

// Both return 32 raw bytes.
std::string sha256(std::string_view text);
std::string hmac_sha256(std::string_view key, std::string_view text);

}  // namespace forebay::remote
