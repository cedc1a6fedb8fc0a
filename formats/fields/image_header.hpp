#pragma once

#include <string_view>

// What the first bytes of an image file show.
namespace forebay {

// A JPEG or a PNG.
inline bool looks_like_image(std::string_view head) {
  return head.starts_with("\xFF\xD8\xFF") || head.starts_with("\x89PNG");
}

inline bool is_png_of_16_bits(std::string_view head) {
  constexpr std::size_t kDepthAt = 24;
  return head.starts_with("\x89PNG") && head.size() > kDepthAt && head[kDepthAt] == 16;
}

}  // namespace forebay
