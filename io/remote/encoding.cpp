#include "io/remote/encoding.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nettle/base64.h>
#include <nettle/hmac.h>

#include <array>
#include <memory>
#include <span>

#include "io/remote/curl.hpp"

namespace forebay::remote {
namespace {

const SharedLibrary& nettle() {
  static const SharedLibrary library("libnettle.so.8", "libnettle8");
  return library;
}

const std::uint8_t* octets(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

std::unique_ptr<char, void (*)(void*)> own_curl_string(char* text) {
  if (text == nullptr) throw std::bad_alloc();
  return {text, Curl::get().free};
}

}  // namespace

std::string percent_encoded(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char letter : text) {
    encoded += kept.find(letter) != std::string_view::npos
                   ? std::string(1, letter)
                   : own_curl_string(Curl::get().easy_escape(nullptr, &letter, 1)).get();
  }
  return encoded;
}

std::string percent_decoded(const std::string& text) {
  int size = 0;
  const auto decoded = own_curl_string(
      Curl::get().easy_unescape(nullptr, text.c_str(), static_cast<int>(text.size()), &size));
  return {decoded.get(), static_cast<std::size_t>(size)};
}

std::string base64_encoded(std::string_view bytes) {
  std::string text(BASE64_ENCODE_RAW_LENGTH(bytes.size()), '\0');
  FOREBAY_SYMBOL(nettle(), nettle_base64_encode_raw)(text.data(), bytes.size(), octets(bytes));
  return text;
}

std::string hex_encoded(std::string_view bytes) {
  return fmt::format("{:02x}", fmt::join(std::span(octets(bytes), bytes.size()), ""));
}

std::string sha256(std::string_view text) {
  sha256_ctx state{};
  std::array<std::uint8_t, SHA256_DIGEST_SIZE> digest{};
  FOREBAY_SYMBOL(nettle(), nettle_sha256_init)(&state);
  FOREBAY_SYMBOL(nettle(), nettle_sha256_update)(&state, text.size(), octets(text));
  FOREBAY_SYMBOL(nettle(), nettle_sha256_digest)(&state, digest.size(), digest.data());
  return {digest.begin(), digest.end()};
}

std::string hmac_sha256(std::string_view key, std::string_view text) {
  hmac_sha256_ctx state{};
  std::array<std::uint8_t, SHA256_DIGEST_SIZE> digest{};
  FOREBAY_SYMBOL(nettle(), nettle_hmac_sha256_set_key)(&state, key.size(), octets(key));
  FOREBAY_SYMBOL(nettle(), nettle_hmac_sha256_update)(&state, text.size(), octets(text));
  FOREBAY_SYMBOL(nettle(), nettle_hmac_sha256_digest)(&state, digest.size(), digest.data());
  return {digest.begin(), digest.end()};
}

}  // namespace forebay::remote
