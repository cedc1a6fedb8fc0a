#pragma once

#include <optional>

#include "base/text.hpp"

namespace forebay::tar {

// A member's name, taken apart as WebDataset does.
struct SampleName {
  // nullopt for a member that is no part of a sample.
  static std::optional<SampleName> of(std::string_view name) {
    const std::size_t base = name.rfind('/') + 1;
    const std::size_t dot = name.find('.', base);
    const std::string_view top = name.substr(0, name.find('/'));
    const bool is_metadata = top.starts_with("__") && (top.ends_with("__") || top == "__MACOSX");
    if (dot == std::string_view::npos || dot == base || is_metadata) return std::nullopt;
    return SampleName{name.substr(0, dot), lower_case(name.substr(dot + 1))};
  }

  std::string_view key;
  std::string field;
};

}  // namespace forebay::tar
