#pragma once

#include "formats/open_context.hpp"
#include "io/find_files.hpp"

// How Hugging Face's libraries, and Mosaic's, lay out a dataset's files.
namespace forebay {

// For a path through a repository's folder in the Hub's local cache, the path through its current
// snapshot. With HF_HUB_OFFLINE set, likewise for hf://. Any other name comes back as it is. Throws
// DataError.
std::string resolved_in_hub_cache(const std::string& name, Notes& notes);

// Refuses shards of several splits, even if those have unusual names; and a folder that lacks some
// of the shards that their names or its index.json call for. Throws DataError.
void check_table_shards(const FoundFiles& found, const FileSet& shards, const OpenContext& context);

}  // namespace forebay
