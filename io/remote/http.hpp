#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/source.hpp"

// What the stores, the client and its attempts say to each other.

namespace forebay::remote {

// A request for an object or a listing.
struct Get {
  std::string path;           // As the user would write it, with no secrets.
  std::string query{};        // Escaped.
  Extent range{};             // If empty, the whole body is wanted, in Reply::body.
  std::byte* into = nullptr;  // Room for the range; null to drop its bytes.
  std::uint64_t tag = 0;
};

// How a Get ended. Its texts are the server's and may echo secrets, except `failure`.
struct Reply {
  [[nodiscard]] bool is_success() const { return status == 200 || status == 206; }
  // What tells one version of an object from another; empty if the server gave nothing.
  [[nodiscard]] const std::string& version() const { return etag.empty() ? modified : etag; }

  int status = 0;       // 0 unless it arrived whole.
  std::string failure;  // "cause; remedy", unless it is a success.
  std::string etag;     // Bare.
  std::string modified;
  std::string encoding;
  std::string error_code;                    // From the body of an S3 error: "NoSuchKey".
  std::string region;                        // Where S3 says that the bucket is.
  std::optional<std::uint64_t> object_size;  // Of all of it, whatever the range.
  std::uint64_t received = 0;                // Of the range, from its start.
  std::string body;                          // Unless it is an object's.
  bool is_folder = false;                    // A redirect added a slash to its path.
};

struct HttpSettings {
  // From AWS_MAX_ATTEMPTS and AWS_CA_BUNDLE, for any kind of server; or else from `attempts` and
  // `ca_bundle`, which a profile may set. Throws OptionError.
  static HttpSettings from_environment(const std::string& attempts = "",
                                       const std::string& ca_bundle = "");

  std::string ca_bundle{};  // Empty for the system's.
  std::uint64_t attempts = 10;
  long patience_seconds = 30;  // With a connection that is not made, or brings no byte.
};

// What differs between S3 and a web server. Called by one thread only, the client's.
class Dialect {
 public:
  virtual ~Dialect() = default;

  // Without a login, but perhaps with a secret query.
  [[nodiscard]] virtual std::string url_of(const Get& get) const = 0;
  // The headers that authorise a request for `url`, which has the origin that url_of() gave.
  [[nodiscard]] virtual std::vector<std::string> credentials_for(const std::string& url) const = 0;
  // Learns from a refusal, and says whether to ask again. May throw Error.
  virtual bool adapt_to(const Reply& /*refusal*/) { return false; }
  // For a status that asking again would not change.
  [[nodiscard]] virtual std::string remedy_for(const Reply& refusal) const = 0;
};

}  // namespace forebay::remote
