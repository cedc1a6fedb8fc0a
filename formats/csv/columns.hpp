#pragma once

#include <span>

#include "formats/csv/dialect.hpp"
#include "formats/csv/schema.hpp"

namespace forebay::csv {

// Gives each column its role: as stated; or else as in `training`, the schema of the training split
// if there is one; or else by its name and its values in `rows`, which fit the dialect. The scan
// has yet to find the classes, and whether a label of whole numbers stays so. Adds what is in doubt
// to `findings`. Throws OptionError, naming `dataset`.
Schema guess_schema(std::span<const SampledRow> rows, const Dialect& dialect, const Stated& stated,
                    const Schema* training, const std::string& dataset, Findings& findings);

// The columns that have a role, as the options take them; empty if there are none.
std::string list_columns(const Schema& schema, Role role);

}  // namespace forebay::csv
