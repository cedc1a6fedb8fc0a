#pragma once

#include "io/listing.hpp"
#include "runtime/job/platform.hpp"

// A tree's listing is kept in the cache, so that only the first process has to walk it. It is
// trusted a file at a time, as each is opened. Trouble with the cache is a note, not an error.
namespace forebay::preload {

// Null if there is none to use.
std::shared_ptr<const Listing> load_listing(const Context& context,
                                            const std::filesystem::path& root);

// Walks the tree, and keeps the result. Throws DataError.
std::shared_ptr<const Listing> make_listing(const Context& context,
                                            const std::filesystem::path& root);

void discard_listing(const Context& context, const std::filesystem::path& root);

// A database is a dataset of its own, and is left out of the tree around it.
bool is_named_like_lmdb(const std::filesystem::path& file);

}  // namespace forebay::preload
