#include "io/remote/http_client.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "base/checksum.hpp"
#include "base/url.hpp"
#include "forebay/error.hpp"
#include "io/remote/http_attempt.hpp"
#include "io/remote/parsing.hpp"

namespace forebay::remote {
namespace {

constexpr unsigned kMostRedirects = 8;
constexpr std::size_t kMostRememberedRedirects = 4096;
// For the region, for keys that were just replaced, and for new keys.
constexpr unsigned kMostRecoveries = 3;
// A server that has never replied is more likely misspelt than busy.
constexpr std::uint64_t kAttemptsBeforeFirstReply = 3;
constexpr double kFirstBackoffSeconds = 0.1;
constexpr double kLongestBackoffSeconds = 20;
constexpr double kLongestPauseSeconds = 600;
// libcurl visits every transfer whenever one has data. A nap between its rounds lets data gather in
// the sockets, so it needs far fewer rounds.
constexpr std::uint64_t kLongTransferBytes = kMiB;
constexpr std::chrono::microseconds kNapPerLongTransfer{25};

// "HTTP 403, AccessDenied". The rest of the body is hidden, as servers echo keys and tokens there.
std::string status_text(const Reply& reply) {
  const std::string& code = reply.error_code;
  const bool is_word = !code.empty() && code.size() <= 40 &&
                       trimmed(lower_case(code), "abcdefghijklmnopqrstuvwxyz").empty();
  return fmt::format("HTTP {}{}", reply.status, is_word ? ", " + code : "");
}

bool is_transient_error(const Reply& reply) {
  return reply.status == 408 || reply.status == 429 ||
         (reply.status >= 500 && reply.status != 501) || reply.error_code == "RequestTimeout";
}

// Exponential backoff with up to 50% jitter, so that requests which failed together do not retry
// together.
Clock::duration backoff_after(std::uint64_t failures) {
  const auto doublings = std::min<std::uint64_t>(failures - 1, 20);
  const double full = std::min(kFirstBackoffSeconds * (1U << doublings), kLongestBackoffSeconds);
  const double jitter = static_cast<double>(checksum("", wall_clock_ns()) % 1024) / 1024;
  return duration_of(full * (1 - jitter / 2));
}

}  // namespace

HttpSettings HttpSettings::from_environment(const std::string& attempts,
                                            const std::string& ca_bundle) {
  HttpSettings settings{first_env_variable({"AWS_CA_BUNDLE"})};
  if (settings.ca_bundle.empty()) settings.ca_bundle = ca_bundle;
  if (settings.ca_bundle.empty())
    settings.ca_bundle = first_env_variable({"CURL_CA_BUNDLE", "SSL_CERT_FILE"});

  const std::string variable = first_env_variable({"AWS_MAX_ATTEMPTS"});
  const std::string& stated = variable.empty() ? attempts : variable;
  if (!stated.empty()) settings.attempts = integer_in<std::uint64_t>(stated).value_or(0);
  if (settings.attempts > 0) return settings;
  throw OptionError(fmt::format(
      "{} is {}; give a whole number from 1",
      variable.empty() ? "the profile's max_attempts" : "AWS_MAX_ATTEMPTS", quote(stated)));
}

// A Get, through all its attempts. It keeps its connection slot during backoff, to spare a busy
// server.
struct HttpClient::Request {
  Request(Queue* from, Get wanted) : queue(from), get(std::move(wanted)) {}

  Queue* queue;  // Null once the request is complete.
  Get get;
  std::optional<HttpAttempt> attempt;
  Clock::time_point due;  // When the next attempt starts.
  std::string url;        // Of the latest attempt, or of the redirect to follow.
  unsigned redirects = 0;
  bool is_first_attempt = true;
  bool took_shortcut = false;  // It went where a redirect had led an earlier request.
  unsigned recoveries = 0;
  std::uint64_t failures = 0;
};

HttpClient::Queue::~Queue() {
  std::unique_lock lock(client_.mutex_);
  is_closing_ = true;
  std::erase(client_.ready_queues_, this);
  if (running_ > 0) client_.wake();
  changed_.wait(lock, [&] { return running_ == 0; });
}

void HttpClient::Queue::push(Get get) {
  const std::lock_guard lock(client_.mutex_);
  waiting_.push_back(std::move(get));
  if (waiting_.size() > 1) return;
  client_.ready_queues_.push_back(this);
  client_.wake();
}

std::vector<HttpClient::Completion> HttpClient::Queue::collect(Clock::duration timeout) {
  std::unique_lock lock(client_.mutex_);
  if (timeout > Clock::duration::zero())
    changed_.wait_for(lock, timeout, [&] { return !completions_.empty(); });
  return std::exchange(completions_, {});
}

HttpClient::HttpClient(std::string name, std::unique_ptr<Service> service, HttpSettings settings,
                       Notes& notes)
    : name_(std::move(name)),
      service_(std::move(service)),
      settings_(std::move(settings)),
      notes_(notes),
      curl_(Curl::get()),
      multi_(curl_.multi_init()) {
  if (multi_ == nullptr) throw std::bad_alloc();
  // By default libcurl closes idle connections as soon as few transfers are under way.
  curl_.multi_setopt(multi_, CURLMOPT_MAXCONNECTS, long{2 * kConnections});
  thread_ = std::thread([this] { run(); });
}

HttpClient::~HttpClient() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
    wake();
  }
  thread_.join();
}

std::vector<Reply> HttpClient::get_all(std::vector<Get> gets) {
  Queue queue(*this);
  for (std::size_t index = 0; index < gets.size(); ++index) {
    gets[index].tag = index;
    queue.push(std::move(gets[index]));
  }
  std::vector<Reply> replies(gets.size());
  for (std::size_t left = gets.size(); left > 0;) {
    for (auto& [get, reply] : queue.collect(std::chrono::minutes(1))) {
      replies[get.tag] = std::move(reply);
      --left;
    }
  }
  return replies;
}

void HttpClient::run() {
  // Only this thread writes to sockets, so a SIGPIPE stays here, and is never delivered.
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
  ::pthread_setname_np(::pthread_self(), "forebay-http");

  while (admit()) {
    try {
      const Clock::time_point now = Clock::now();
      for (Request& request : requests_) {
        if (!request.attempt && std::max(request.due, paused_until_) <= now) start(request);
      }
      take_finished();
      sleep();
    } catch (const std::exception& error) {
      for (Request& request : requests_) {
        if (request.queue != nullptr) fail(request, error.what());
      }
    }
  }
  curl_.multi_cleanup(multi_);
}

bool HttpClient::admit() {
  const std::lock_guard lock(mutex_);
  requests_.remove_if([](Request& request) {
    if (request.queue == nullptr) return true;
    if (!request.queue->is_closing_) return false;
    request.attempt.reset();
    --request.queue->running_;
    request.queue->changed_.notify_one();
    return true;
  });
  while (!ready_queues_.empty() && requests_.size() < kConnections) {
    Queue* const queue = ready_queues_.front();
    ready_queues_.pop_front();
    requests_.emplace_back(queue, std::move(queue->waiting_.front()));
    queue->waiting_.pop_front();
    ++queue->running_;
    if (!queue->waiting_.empty()) ready_queues_.push_back(queue);
  }
  return !is_stopping_;
}

void HttpClient::start(Request& request) {
  const std::string original_url = service_->url_of(request.get);
  if (request.redirects == 0) {
    const auto known = redirects_.find(original_url);
    request.took_shortcut =
        std::exchange(request.is_first_attempt, false) && known != redirects_.end();
    request.url = request.took_shortcut ? known->second : original_url;
  }
  const bool is_same_origin =
      lower_case(Url::parse(request.url).origin()) == lower_case(Url::parse(original_url).origin());
  request.attempt.emplace(
      multi_, settings_, request.get, request.url,
      is_same_origin ? service_->credentials_for(request.url) : std::vector<std::string>{});
}

void HttpClient::take_finished() {
  int count = 0;
  if (const CURLMcode result = curl_.multi_perform(multi_, &count); result != CURLM_OK)
    throw Error(fmt::format("libcurl has failed: {}", curl_.multi_strerror(result)));
  while (const CURLMsg* const message = curl_.multi_info_read(multi_, &count)) {
    const auto request = std::ranges::find_if(requests_, [&](const Request& each) {
      return each.attempt && each.attempt->handle() == message->easy_handle;
    });
    finish_attempt(*request, message->data.result);
  }
}

void HttpClient::finish_attempt(Request& request, int result) {
  HttpAttempt::Outcome outcome = request.attempt->finish(static_cast<CURLcode>(result));
  request.attempt.reset();
  Reply& reply = outcome.reply;
  has_had_a_reply_ |= reply.status != 0;
  if (reply.is_success()) return succeed(request, std::move(reply));
  if (is_transient_error(reply)) pause(static_cast<double>(outcome.retry_after_seconds));
  // Targets state their expiry in many ways, but all refuse a request after it.
  if (request.took_shortcut && !is_transient_error(reply)) {
    redirects_.erase(service_->url_of(request.get));
    return;
  }
  if (reply.status != 0) {
    outcome.cause = status_text(reply);
    try {
      if (request.recoveries < kMostRecoveries && service_->recover_from(request.get, reply)) {
        ++request.recoveries;
        request.redirects = 0;
        return;
      }
      if (!outcome.location.empty()) return follow(request, outcome.location);
      outcome.is_transient = is_transient_error(reply);
      outcome.remedy = outcome.is_transient ? "try later, or raise AWS_MAX_ATTEMPTS"  //
                                            : service_->remedy_for(reply);
    } catch (const Error& error) {
      outcome.is_transient = true;
      outcome.remedy = error.what();
    }
  }

  const std::uint64_t attempts = has_had_a_reply_
                                     ? settings_.attempts
                                     : std::min(settings_.attempts, kAttemptsBeforeFirstReply);
  if (++request.failures < attempts && outcome.is_transient) {
    const std::string message =
        fmt::format("{}: requests were repeated after: {}", name_, outcome.cause);
    result == CURLE_OPERATION_TIMEDOUT ? notes_.warn(message) : notes_.note(message);
    request.due = Clock::now() + backoff_after(request.failures);
    request.redirects = 0;
    return;
  }
  reply.failure = fmt::format(
      "{}, from {}{}; {}", outcome.cause, printable(Url::parse(request.url).origin()),
      request.failures > 1 ? fmt::format(" at attempt {}", request.failures) : "", outcome.remedy);
  complete(request, std::move(reply));
}

void HttpClient::succeed(Request& request, Reply reply) {
  if (request.redirects > 0) {
    const std::string original_url = service_->url_of(request.get);
    reply.is_folder = Url::parse(request.url).path == Url::parse(original_url).path + '/';
    if (redirects_.size() == kMostRememberedRedirects) redirects_.erase(redirects_.begin());
    if (!reply.is_folder) redirects_[original_url] = request.url;
  }
  complete(request, std::move(reply));
}

// A rate limit is the client's, not one request's.
void HttpClient::pause(double seconds) {
  seconds = std::clamp(seconds, 0.0, kLongestPauseSeconds);
  if (seconds > kLongestBackoffSeconds && paused_until_ < Clock::now())
    notes_.warn(fmt::format("{}: waiting for {} s, as the server asks", name_, seconds));
  paused_until_ = std::max(paused_until_, Clock::now() + duration_of(seconds));
}

void HttpClient::follow(Request& request, const std::string& location) {
  const std::string lower = lower_case(location);
  const bool may_be_plain = Url::parse(request.url).scheme == "http";
  if (!lower.starts_with("https://") && !(may_be_plain && lower.starts_with("http://"))) {
    return fail(request,
                fmt::format("the server redirects to a URL that is not {}; mend the server",
                            may_be_plain ? "HTTP or HTTPS" : "HTTPS"));
  }
  if (++request.redirects > kMostRedirects)
    return fail(request, "the server redirects without end; check the URL");
  request.url = location;
}

void HttpClient::complete(Request& request, Reply reply) {
  request.attempt.reset();
  const std::lock_guard lock(mutex_);
  Queue& queue = *request.queue;
  queue.completions_.push_back({std::move(request.get), std::move(reply)});
  --queue.running_;
  queue.changed_.notify_one();
  request.queue = nullptr;
}

void HttpClient::fail(Request& request, std::string failure) {
  Reply reply;
  reply.failure = std::move(failure);
  complete(request, std::move(reply));
}

// Sleeps until a socket is ready, a timer or a backoff ends, or wake() is called.
void HttpClient::sleep() {
  const Clock::time_point now = Clock::now();
  Clock::time_point until = now + std::chrono::minutes(1);
  Clock::duration nap{};
  for (const Request& request : requests_) {
    if (!request.attempt) until = std::clamp(std::max(request.due, paused_until_), now, until);
    if (request.attempt && request.get.range.size >= kLongTransferBytes) nap += kNapPerLongTransfer;
  }
  if (until == now) return;
  std::this_thread::sleep_for(nap);
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(until - now);
  const CURLMcode result =
      curl_.multi_poll(multi_, nullptr, 0, static_cast<int>(wait.count()), nullptr);
  if (result != CURLM_OK)
    throw Error(fmt::format("libcurl has failed: {}", curl_.multi_strerror(result)));
}

// Call with the mutex held, which keeps the thread from freeing the handle meanwhile.
void HttpClient::wake() { curl_.multi_wakeup(multi_); }

}  // namespace forebay::remote
