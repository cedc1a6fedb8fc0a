#include "io/remote/http_attempt.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <pugixml.hpp>

#include "base/copy.hpp"
#include "base/plugin.hpp"
#include "base/posix.hpp"
#include "base/text.hpp"
#include "forebay/error.hpp"
#include "io/remote/parsing.hpp"

namespace forebay::remote {
namespace {

// A page of 1,000 keys, each of 1,024 escaped bytes, fits.
constexpr std::size_t kLongestListingBytes = 8 * kMiB;
constexpr std::size_t kLongestErrorBodyBytes = 16 * kKiB;
constexpr long kReceiveBufferBytes = 128 * kKiB;
// A server that ignores ranges sends the object from its start for every read. Such a server is
// refused for objects above this size.
constexpr std::uint64_t kLargestUnrangedBytes = 16 * kMiB;

// libcurl's own sockets would be inherited by the programs that our host starts.
curl_socket_t open_private_socket(void* /*data*/, curlsocktype /*use*/, curl_sockaddr* address) {
  return ::socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

// pugixml keeps what it has parsed of a body that is cut short.
void parse_s3_error(Reply& reply) {
  pugi::xml_document document;
  document.load_string(reply.body.c_str());
  reply.error_code = document.child("Error").child_value("Code");
  if (reply.region.empty()) reply.region = document.child("Error").child_value("Region");
}

// The wheel's libcurl cannot know where a system keeps them, so the wheel has some too. Empty with
// the system's own libcurl.
std::string certificates_for_own_libcurl() {
  std::string own = find_installed("cacert.pem");
  for (const char* const path : {"/etc/ssl/certs/ca-certificates.crt",
                                 "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (!own.empty() && ::access(path, R_OK) == 0) return path;
  }
  return own;
}

}  // namespace

const Curl& Curl::get() {
  static const Curl curl;
  static const CURLcode started = curl.global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) {
    throw Error(fmt::format("cannot start libcurl: {}; install the package libcurl4 again",
                            curl.easy_strerror(started)));
  }
  return curl;
}

template <class Value>
void HttpAttempt::set(CURLoption option, Value value) {
  const CURLcode result = curl_.easy_setopt(handle(), option, value);
  if (result == CURLE_OK) return;
  throw Error(fmt::format("libcurl refuses its option {}: {}; install a newer libcurl4",
                          static_cast<int>(option), curl_.easy_strerror(result)));
}

template <bool (HttpAttempt::*Take)(std::string_view)>
std::size_t HttpAttempt::callback(char* data, std::size_t /*one*/, std::size_t size,
                                  void* self) noexcept {
  try {
    return (static_cast<HttpAttempt*>(self)->*Take)({data, size}) ? size : 0;
  } catch (const std::bad_alloc&) {
    return 0;  // It must not unwind through C. The transfer fails with a write error.
  }
}

HttpAttempt::HttpAttempt(CURLM* multi, const HttpSettings& settings, const Get& get,
                         const std::string& url, const std::vector<std::string>& headers)
    : multi_(multi), get_(get) {
  if (!easy_) throw std::bad_alloc();
  for (const std::string& header : headers) add_header(header);
  add_header("Accept-Encoding: identity");
  if (get.range.size > 0)
    add_header(fmt::format("Range: bytes={}-{}", get.range.offset, get.range.end() - 1));
  set(CURLOPT_HTTPHEADER, headers_.get());
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PATH_AS_IS, 1L);  // ".." is a name like any other in a key.
  set(CURLOPT_USERAGENT, "forebay/" FOREBAY_VERSION);
  // Servers limit the rate of a connection, and HTTP/2 would put every request on one.
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_BUFFERSIZE, kReceiveBufferBytes);
  // S3 spreads its load by giving many addresses, and new ones every few seconds.
  set(CURLOPT_DNS_SHUFFLE_ADDRESSES, 1L);
  set(CURLOPT_DNS_CACHE_TIMEOUT, 0L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, settings.timeout_seconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, settings.timeout_seconds);
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(CURLOPT_OPENSOCKETFUNCTION, &open_private_socket);
  set(CURLOPT_HEADERFUNCTION, &callback<&HttpAttempt::take_header>);
  set(CURLOPT_HEADERDATA, this);
  set(CURLOPT_WRITEFUNCTION, &callback<&HttpAttempt::take_body>);
  set(CURLOPT_WRITEDATA, this);
#if LIBCURL_VERSION_NUM >= 0x075700
  // Cancelling then does not wait for a name server. An older library may refuse it.
  curl_.easy_setopt(handle(), CURLOPT_QUICK_EXIT, 1L);
#endif
  trust(settings.ca_bundle);
  if (const CURLMcode result = curl_.multi_add_handle(multi_, handle()); result != CURLM_OK)
    throw Error(fmt::format("libcurl cannot start a transfer: {}", curl_.multi_strerror(result)));
}

HttpAttempt::~HttpAttempt() { curl_.multi_remove_handle(multi_, handle()); }

void HttpAttempt::add_header(const std::string& header) {
  curl_slist* const list = curl_.slist_append(headers_.get(), header.c_str());
  if (list == nullptr) throw std::bad_alloc();
  if (!headers_) headers_.reset(list);
}

void HttpAttempt::trust(const std::string& ca_bundle) {
  static const std::string for_own_libcurl = certificates_for_own_libcurl();
  const std::string& stated = ca_bundle.empty() ? for_own_libcurl : ca_bundle;
  const char* bundle = stated.empty() ? nullptr : stated.c_str();
  if (bundle != nullptr) set(CURLOPT_CAINFO, bundle);
#if LIBCURL_VERSION_NUM >= 0x075400
  if (bundle == nullptr) curl_.easy_getinfo(handle(), CURLINFO_CAINFO, &bundle);
#endif
  // With a folder of certificates as well, libcurl parses the bundle anew for each connection.
  if (bundle != nullptr) curl_.easy_setopt(handle(), CURLOPT_CAPATH, nullptr);
}

bool HttpAttempt::take_header(std::string_view line) {
  Reply& reply = outcome_.reply;
  if (line.starts_with("HTTP/")) {
    take_until(line, ' ');
    reply = {};  // There may have been an interim response.
    reply.status = static_cast<int>(integer_in<std::uint64_t>(line.substr(0, 3)).value_or(0));
    return true;
  }
  if (trimmed(line).empty()) return check_headers();

  const std::string name = lower_case(take_until(line, ':'));
  std::string_view value = trimmed(line);
  if (name == "etag") reply.etag = bare_etag(value);
  if (name == "last-modified") reply.modified = value;
  if (name == "content-encoding") reply.encoding = lower_case(value);
  if (name == "x-amz-bucket-region") reply.region = value;
  // <https://host/page?cursor=x>; rel="next"
  if (const std::size_t end = value.find(R"(>; rel="next")");
      name == "link" && end != std::string_view::npos)
    reply.next_page = value.substr(0, end).substr(value.rfind('<', end) + 1);
  // "api";r=0;t=55
  if (const std::size_t at = value.find(";t=");
      name == "ratelimit" && reply.status == 429 && at != std::string_view::npos) {
    std::string_view rest = value.substr(at + 3);
    outcome_.retry_after_seconds = integer_in<std::int32_t>(take_until(rest, ';')).value_or(0);
  }
  if (name == "content-length") length_ = integer_in<std::uint64_t>(value);
  if (name == "content-range") {  // "bytes 0-99/1000", or "bytes */1000"
    take_until(value, ' ');
    std::string_view range = take_until(value, '/');
    range_start_ = integer_in<std::uint64_t>(take_until(range, '-'));
    reply.object_size = integer_in<std::uint64_t>(value);
  }
  return true;
}

bool HttpAttempt::check_headers() {
  Reply& reply = outcome_.reply;
  if (!reply.is_success() || get_.range.size == 0) return true;
  constexpr const char* kRemedy = "use a server that honours ranges, or download the dataset";
  if (reply.status == 206) {
    position_ = get_.range.offset;
    if (range_start_ != position_) return refuse("the server sent another range", kRemedy);
  } else {
    reply.object_size = length_;
    const bool is_all_wanted = get_.range.offset == 0 && length_ <= get_.range.size;
    if (!length_ || (*length_ > kLargestUnrangedBytes && !is_all_wanted))
      return refuse("the server ignores requests for ranges", kRemedy);
  }
  return reply.object_size || refuse("the server does not tell the size", kRemedy);
}

bool HttpAttempt::take_body(std::string_view bytes) {
  Reply& reply = outcome_.reply;
  if (!reply.is_success()) {
    reply.body += bytes;
    has_enough_ = reply.body.size() > kLongestErrorBodyBytes;
    return !has_enough_;
  }
  if (get_.range.size == 0) {
    reply.body += bytes;
    return reply.body.size() <= kLongestListingBytes ||
           refuse("the reply is too long for a listing", "check that the endpoint is S3's");
  }

  const std::uint64_t skipped = std::min(left_after(get_.range.offset, position_), bytes.size());
  const std::uint64_t taken = std::min(bytes.size() - skipped, get_.range.size - reply.received);
  if (get_.into != nullptr)
    stream_copy(as_bytes(bytes.substr(skipped, taken)), get_.into + reply.received);
  reply.received += taken;
  position_ += bytes.size();
  has_enough_ = position_ > get_.range.end();
  return !has_enough_;
}

bool HttpAttempt::refuse(std::string cause, std::string remedy) {
  outcome_.cause = std::move(cause);
  outcome_.remedy = std::move(remedy);
  return false;
}

HttpAttempt::Outcome HttpAttempt::finish(CURLcode result) {
  if (result != CURLE_OK && !has_enough_) {
    outcome_.reply = {};
    if (outcome_.cause.empty()) explain(result);
  }
  if (!outcome_.reply.is_success()) parse_s3_error(outcome_.reply);
  outcome_.reply.asked_at = made_at_;
  if (outcome_.retry_after_seconds == 0)
    curl_.easy_getinfo(handle(), CURLINFO_RETRY_AFTER, &outcome_.retry_after_seconds);
  const char* location = nullptr;
  curl_.easy_getinfo(handle(), CURLINFO_REDIRECT_URL, &location);
  if (location != nullptr && outcome_.reply.status / 100 == 3) outcome_.location = location;
  return std::move(outcome_);
}

// Not from libcurl's error buffer, which may quote the URL.
void HttpAttempt::explain(CURLcode result) {
  outcome_.cause = curl_.easy_strerror(result);
  switch (result) {
    case CURLE_PEER_FAILED_VERIFICATION:
      outcome_.cause = "the server's certificate is not trusted, or not for this host";
      outcome_.remedy = "set AWS_CA_BUNDLE to a file with its authority's certificate";
      break;
    case CURLE_SSL_CACERT_BADFILE:
      outcome_.cause = "the trusted certificates cannot be loaded";
      outcome_.remedy = "set AWS_CA_BUNDLE to a PEM file";
      break;
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
      outcome_.remedy = "check the scheme, the host and the port";
      break;
    default:
      long code = 0;
      curl_.easy_getinfo(handle(), CURLINFO_OS_ERRNO, &code);
      if (code != 0) outcome_.cause += fmt::format(" ({})", errno_text(static_cast<int>(code)));
      outcome_.remedy = "check the address, the network and the server";
      outcome_.is_transient = true;
  }
}

}  // namespace forebay::remote
