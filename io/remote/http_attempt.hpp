#pragma once

#include <memory>

#include "io/remote/curl.hpp"
#include "io/remote/http.hpp"

namespace forebay::remote {

// One request and its response, as a transfer of a multi handle. It follows no redirect, and writes
// nothing outside the Get's range. Destroying it cancels it.
class HttpAttempt {
 public:
  // With a status of 0, `cause` and `remedy` say what went wrong. Only `location` may be secret.
  struct Outcome {
    Reply reply;
    std::string cause;
    std::string remedy;
    bool is_transient = false;  // Whether a retry could succeed.
    std::string location;       // Of a redirect; absolute.
    curl_off_t retry_after_seconds = 0;
  };

  // `get` must outlive it. Throws Error.
  HttpAttempt(CURLM* multi, const HttpSettings& settings, const Get& get, const std::string& url,
              const std::vector<std::string>& headers);
  ~HttpAttempt();

  [[nodiscard]] CURL* handle() const { return easy_.get(); }
  // Call once the multi handle has reported `result`.
  Outcome finish(CURLcode result);

  // libcurl passes the response to these as it arrives. They return false to stop the transfer.
  bool take_header(std::string_view line);
  bool take_body(std::string_view bytes);

 private:
  template <class Value>
  void set(CURLoption option, Value value);
  void add_header(const std::string& header);
  void trust(const std::string& ca_bundle);

  // These return false to stop the transfer.
  bool check_headers();
  bool refuse(std::string cause, std::string remedy);
  template <bool (HttpAttempt::*Take)(std::string_view)>
  static std::size_t callback(char* data, std::size_t one, std::size_t size, void* self) noexcept;

  void explain(CURLcode result);

  const Curl& curl_ = Curl::get();
  CURLM* multi_;
  const Get& get_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_.slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> easy_{curl_.easy_init(), curl_.easy_cleanup};
  Clock::time_point made_at_ = Clock::now();
  Outcome outcome_;
  std::optional<std::uint64_t> length_;       // Of the body.
  std::optional<std::uint64_t> range_start_;  // From Content-Range.
  std::uint64_t position_ = 0;                // In the object, of the body's next byte.
  bool has_enough_ = false;                   // The transfer was stopped after the wanted bytes.
};

}  // namespace forebay::remote
