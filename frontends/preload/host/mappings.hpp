#pragma once

#include "frontends/preload/host/process.hpp"
#include "io/listing.hpp"

// Serves mappings of plain files. The program's loads cannot be seen, so all of a mapping that
// belongs in the resident set counts as touched.
namespace forebay::preload {

// `file` is one of the dataset's, and is as it was listed.
void serve_mapping(Process& process, const ServedDataset& dataset, const Listing::File& file,
                   const MapCall& call);

// Lays a resident block over every mapping of its dataset.
void lay_on_mappings(Process& process, const Job& job, BlockId block, const std::byte* data);

}  // namespace forebay::preload
