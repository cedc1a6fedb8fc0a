#pragma once

#include <string_view>

// What the first bytes of an image file show.
namespace forebay {

inline bool is_webp(std::string_view head) {
  return head.starts_with("RIFF") && head.size() >= 12 && head.substr(8, 4) == "WEBP";
}

// A JPEG, a PNG or a WebP.
inline bool looks_like_image(std::string_view head) {
  return head.starts_with("\xFF\xD8\xFF") || head.starts_with("\x89PNG") || is_webp(head);
}

// Grey, or with a palette.
inline bool is_png_of_one_channel(std::string_view head) {
  constexpr std::size_t kColourTypeAt = 25;
  return head.starts_with("\x89PNG") && head.size() > kColourTypeAt &&
         (head[kColourTypeAt] == 0 || head[kColourTypeAt] == 3);
}

inline bool is_png_of_16_bits(std::string_view head) {
  constexpr std::size_t kDepthAt = 24;
  return head.starts_with("\x89PNG") && head.size() > kDepthAt && head[kDepthAt] == 16;
}

}  // namespace forebay
