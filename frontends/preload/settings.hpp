#pragma once

#include <filesystem>

#include "forebay/options.hpp"

// What the options mean under the shim, for the host and for `forebay run`.
namespace forebay::preload {

// From the FOREBAY_* variables, with `order` stored unless it is set. Throws OptionError.
Options shim_options();

inline bool reorders(const Options& options) {
  return options.order != Order::stored || options.repeat > 1;
}

// For every dataset but the one that is reordered.
Options without_reordering(Options options);

// The message for a database that is open for writing.
std::string why_not_served(const std::filesystem::path& file);

// The file of the database to reorder, given the first named path. Throws OptionError if there is
// none to be seen there.
std::filesystem::path file_to_reorder(const std::filesystem::path& first_root);

}  // namespace forebay::preload
