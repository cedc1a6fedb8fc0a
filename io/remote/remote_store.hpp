#pragma once

#include "base/url.hpp"
#include "io/store.hpp"

namespace forebay {

// The store that holds `url`. It keeps that URL's secrets, and adds them to each request, so paths
// are given to it without_secrets(). `notes` must outlive it and its sources. Throws Error.
std::shared_ptr<const Store> open_remote_store(const std::string& url, Notes& notes);

}  // namespace forebay
