#pragma once

#include "base/url.hpp"
#include "io/store.hpp"

namespace forebay::remote {

// The bucket of an s3:// URL, in which the slashes of keys make folders. `notes` must outlive it
// and its sources. Throws Error.
std::shared_ptr<const Store> open_s3_store(const Url& url, Notes& notes);

}  // namespace forebay::remote
