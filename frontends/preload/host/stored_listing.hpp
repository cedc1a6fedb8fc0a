#pragma once

#include "io/listing.hpp"
#include "runtime/job/platform.hpp"

// A tree's listing is kept in the cache, so that only the first process has to walk it. It is
// trusted a file at a time, as each is opened. Trouble with the cache is a note, not an error.
namespace forebay::preload {

// The stored listing, if there is one and it `is_fresh`. Otherwise it walks the tree, and keeps the
// result; processes that ask meanwhile wait for that. Throws DataError.
std::shared_ptr<const Listing> find_listing(const Context& context,
                                            const std::filesystem::path& root,
                                            const std::function<bool(const Listing&)>& is_fresh);

void discard_listing(const Context& context, const std::filesystem::path& root);

// A database is a dataset of its own, and is left out of the tree around it.
bool is_named_like_lmdb(const std::filesystem::path& file);

}  // namespace forebay::preload
