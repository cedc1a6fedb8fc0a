#pragma once

#include "io/local/local_store.hpp"
#include "io/remote/remote_store.hpp"

namespace forebay {

// The store that holds a path or a URL. `notes` must outlive it and its sources. Throws Error.
inline std::shared_ptr<const Store> open_store(const std::string& name, const IoSetup& io,
                                               Notes& notes) {
  if (is_url(name)) return open_remote_store(name, notes);
  return std::make_shared<LocalStore>(io, notes);
}

}  // namespace forebay
