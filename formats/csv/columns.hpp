#pragma once

#include <span>

#include "formats/csv/dialect.hpp"
#include "formats/csv/schema.hpp"

namespace forebay::csv {

// Gives each column its role: the stated one, or else its role in `training` (the training split's
// schema, or null), or else a guess from its name and its values in `rows`. The scan later settles
// the classes and the label's final type. Adds any doubts to `findings`. Throws OptionError, naming
// `dataset`.
Schema guess_schema(std::span<const SampledRow> rows, const Dialect& dialect,
                    const TableOptions& stated, const Schema* training, const std::string& dataset,
                    Findings& findings);

// The columns that have a role, as the options take them; empty if there are none.
std::string list_columns(const Schema& schema, Role role);

}  // namespace forebay::csv
