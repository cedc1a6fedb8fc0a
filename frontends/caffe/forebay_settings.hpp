#pragma once

#include <string>
#include <utility>
#include <vector>

namespace forebay_caffe {

using Settings = std::vector<std::pair<std::string, std::string>>;

// Parses a param_str: name=value pairs, apart by spaces or commas. A value may be in quotes of
// either kind. Throws std::runtime_error.
Settings parse_settings(const std::string& text);

}  // namespace forebay_caffe
