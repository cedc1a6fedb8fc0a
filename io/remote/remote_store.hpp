#pragma once

#include "io/store.hpp"

namespace forebay {

// Whether a dataset's name starts with s3://, http:// or https://.
bool is_url(std::string_view name);

// The store that holds `url`. `notes` must outlive it and its sources. Throws Error.
std::shared_ptr<const Store> open_remote_store(const std::string& url, Notes& notes);

}  // namespace forebay
