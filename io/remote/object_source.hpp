#pragma once

#include "base/url.hpp"
#include "forebay/error.hpp"
#include "io/remote/http_client.hpp"
#include "io/store.hpp"

namespace forebay::remote {

// Requests an object's first byte, to learn its size and version. Presigned URLs forbid HEAD, and a
// failed HEAD has no body to give the reason.
inline Get probe_request(std::string path) { return {.path = std::move(path), .range = {0, 1}}; }

// The stamp of the probed object; nullopt if the probe failed.
std::optional<FileStamp> stamp_from_probe(const Reply& probed);

// Implements Store::find() by calling `find` on batches that keep the connections busy. So a
// failure ends the search early, and a million replies are never held at once.
template <class Find>
std::vector<std::optional<Store::Entry>> find_in_batches(std::span<const std::string> paths,
                                                         Find find) {
  std::vector<std::optional<Store::Entry>> entries;
  while (entries.size() < paths.size()) {
    const auto rest = paths.subspan(entries.size());
    for (auto& entry : find(rest.first(std::min(rest.size(), 8 * HttpClient::kConnections))))
      entries.push_back(std::move(entry));
  }
  return entries;
}

// The server has refused access.
struct AccessError : DataError {
  using DataError::DataError;
};

// Throws DataError, or AccessError: "PATH: cannot ACTION: CAUSE; REMEDY".
[[noreturn]] void throw_failure(const std::string& path, std::string_view action,
                                const Reply& reply);

// A server, as its sources need it.
struct ObjectServer {
  std::shared_ptr<HttpClient> client;
  std::string protocol;  // For the report.
  std::string identity;  // What identifies the objects besides their paths: the endpoint or query.
  Notes& notes;
  bool is_immutable = false;  // Its URLs name versions, so ETags need no check.
};

// The listed objects under `root`, as Store::open() gives them.
std::unique_ptr<Source> open_objects(const ObjectServer& server, const std::string& root,
                                     std::shared_ptr<const Listing> listing);

// The bucket of an s3:// URL, in which the slashes of keys make folders. `notes` must outlive it
// and its sources. Throws Error.
std::shared_ptr<const Store> open_s3_store(const Url& url, Notes& notes);
// Likewise for the repository of an hf:// URL.
std::shared_ptr<const Store> open_hub_store(const std::string& url, Notes& notes);

}  // namespace forebay::remote
