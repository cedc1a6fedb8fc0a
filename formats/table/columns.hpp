#pragma once

#include "formats/table/catalog.hpp"

namespace forebay::table {

// The leaves of `file` that the options call for, with what Hugging Face's metadata says of them.
// Adds a warning for each that cannot be read. Throws OptionError.
std::vector<Catalog::Column> choose_columns(const TableFile& file, const std::string& dataset,
                                            const Options& options,
                                            std::vector<std::string>& warnings);

// The columns that are ClassLabels, with their names.
std::vector<std::pair<std::string, std::vector<std::string>>> class_labels_of(
    const TableFile& file);

}  // namespace forebay::table
