#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/source.hpp"

// The types that the stores, HttpClient and HttpAttempt share.

namespace forebay::remote {

// A request for an object or a listing.
struct Get {
  std::string path;           // As the user would write it, with no secrets.
  std::string query{};        // Escaped.
  Extent range{};             // If empty, the whole body is wanted, in Reply::body.
  std::byte* into = nullptr;  // Room for the range; null to drop its bytes.
  std::uint64_t tag = 0;
  bool may_be_refused = false;  // It is a guess, and the caller can do without it.
};

// The result of a Get. All texts except `failure` come from the server, and may echo secrets.
struct Reply {
  [[nodiscard]] bool is_success() const { return status == 200 || status == 206; }
  // Identifies the object's version; empty if the server gave nothing.
  [[nodiscard]] const std::string& version() const { return etag.empty() ? modified : etag; }

  int status = 0;       // 0 unless the response arrived whole.
  std::string failure;  // "cause; remedy", unless it is a success.
  std::string etag;     // From bare_etag().
  std::string modified;
  std::string encoding;
  std::string next_page;                     // From a Link header.
  std::string error_code;                    // From the body of an S3 error: "NoSuchKey".
  std::string region;                        // Where S3 says that the bucket is.
  std::optional<std::uint64_t> object_size;  // Of the whole object, whatever the range.
  std::uint64_t received = 0;                // Bytes received, from the range's start.
  std::string body;                          // Of a listing or an error.
  Clock::time_point asked_at;                // When its request was made, and signed.
  bool is_folder = false;                    // A redirect added a slash to its path.
};

struct HttpSettings {
  // From AWS_MAX_ATTEMPTS and AWS_CA_BUNDLE, for any kind of server; or else from `attempts` and
  // `ca_bundle`, which a profile may set. The bundle comes last from CURL_CA_BUNDLE or
  // SSL_CERT_FILE. Throws OptionError.
  static HttpSettings from_environment(const std::string& attempts = "",
                                       const std::string& ca_bundle = "");

  std::string ca_bundle{};  // Empty for the system's.
  std::uint64_t attempts = 10;
  long timeout_seconds = 30;  // For connecting, and for a connection that brings no bytes.
};

// What differs between S3, the Hub and a web server. Called by one thread only, the client's.
class Service {
 public:
  virtual ~Service() = default;

  // Without a login, but perhaps with a secret query.
  [[nodiscard]] virtual std::string url_of(const Get& get) const = 0;
  // The headers that authorise a request for `url`, which has the origin that url_of() gave.
  [[nodiscard]] virtual std::vector<std::string> credentials_for(const std::string& url) = 0;
  // Updates the region or keys from an error reply, and returns whether to retry at once. Throws
  // Error if a later retry may do better.
  virtual bool recover_from(const Get& /*get*/, const Reply& /*reply*/) { return false; }
  // The advice for an error that a retry would not fix.
  [[nodiscard]] virtual std::string remedy_for(const Reply& reply) const = 0;
};

}  // namespace forebay::remote
