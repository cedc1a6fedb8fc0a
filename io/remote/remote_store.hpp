#pragma once

#include "io/store.hpp"

namespace forebay {

// Whether a name is meant as one: it has "://" before any other slash.
bool is_url(std::string_view name);

// A URL without its user, password and query, to show or to store; any other name as it is.
std::string without_secrets(std::string_view name);

// The store that holds `url`. It keeps that URL's secrets, and adds them to each request, so paths
// are given to it without_secrets(). `notes` must outlive it and its sources. Throws Error.
std::shared_ptr<const Store> open_remote_store(const std::string& url, Notes& notes);

}  // namespace forebay
