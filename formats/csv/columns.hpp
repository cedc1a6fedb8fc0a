#pragma once

#include <span>

#include "formats/csv/dialect.hpp"
#include "formats/csv/schema.hpp"
#include "formats/scan.hpp"

namespace forebay::csv {

// Gives each column its role, as stated or else by its name and its values in `rows`, which fit the
// dialect. The scan has yet to find the classes, and whether a label of whole numbers stays so.
// Tells `scan` what is in doubt. Throws OptionError or DataError, naming `dataset`.
Schema guess_schema(std::span<const SampledRow> rows, const Dialect& dialect, const Stated& stated,
                    const std::string& dataset, Scan& scan);

// The columns that have a role, as the options take them; empty if there are none.
std::string list_columns(const Schema& schema, Role role);

}  // namespace forebay::csv
