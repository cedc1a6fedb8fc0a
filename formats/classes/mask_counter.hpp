#pragma once

#include <fmt/core.h>

#include "base/text.hpp"
#include "formats/fields/names.hpp"
#include "formats/shard_scan.hpp"

namespace forebay {

// Finds masks that would be read as samples of their own, such as "1_mask.png" beside "1_sat.jpg",
// or "gtFine/1.png" beside "leftImg8bit/1.png".
class MaskCounter {
 public:
  // `path` is a sample's main file.
  void add(std::string_view path) {
    if (!is_named_like_image(path)) return;
    // Masks are never JPEGs, while photographs of people in masks are.
    const bool is_mask = !extension_of(path).starts_with('j') && is_named_like_mask(path);
    if ((is_mask ? masks_ : others_)++ == 0 && is_mask) example_ = path;
  }

  void add(const MaskCounter& next) {
    if (masks_ == 0) example_ = next.example_;
    masks_ += next.masks_;
    others_ += next.others_;
  }
  void transfer(Archive& archive) { archive(masks_, others_, example_); }

  // Adds a doubt if masks and other images are about equally many.
  void check(const std::string& dataset, std::string_view remedy, Findings& findings) const {
    if (masks_ == 0 || 4 * std::min(masks_, others_) < std::max(masks_, others_)) return;
    findings.doubts.push_back(
        fmt::format("{}: {} of its samples, such as {}, are named like masks of the others; {}",
                    dataset, masks_, quote(example_), remedy));
  }

 private:
  std::uint64_t masks_ = 0;
  std::uint64_t others_ = 0;
  std::string example_;
};

}  // namespace forebay
