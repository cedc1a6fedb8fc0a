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
// Once for the region, and once for the credentials.
constexpr unsigned kMostAdaptations = 2;
// A server that has never replied is more likely misspelt than busy.
constexpr std::uint64_t kAttemptsAtAStranger = 3;
constexpr double kFirstPauseSeconds = 0.1;
constexpr double kLongestPauseSeconds = 20;

// "HTTP 403, AccessDenied". No more of the body is told, as servers echo keys and tokens there.
std::string status_text(const Reply& reply) {
  const std::string& code = reply.error_code;
  const bool is_word = !code.empty() && code.size() <= 40 &&
                       trimmed(lower_case(code), "abcdefghijklmnopqrstuvwxyz").empty();
  return fmt::format("HTTP {}{}", reply.status, is_word ? ", " + code : "");
}

bool is_passing_refusal(const Reply& reply) {
  return reply.status == 408 || reply.status == 429 ||
         (reply.status >= 500 && reply.status != 501) || reply.error_code == "RequestTimeout";
}

// Doubles with each failure. Up to half is left to chance, so that requests which failed together
// do not come back together.
Clock::duration pause_after(std::uint64_t failures, std::uint64_t asked_seconds) {
  const auto doublings = std::min<std::uint64_t>(failures - 1, 20);
  const double full = std::min(kFirstPauseSeconds * (1U << doublings), kLongestPauseSeconds);
  const double chance = static_cast<double>(checksum("", wall_clock_ns()) % 1024) / 1024;
  return duration_of(std::clamp(static_cast<double>(asked_seconds), full * (1 - chance / 2),
                                kLongestPauseSeconds));
}

}  // namespace

HttpSettings HttpSettings::from_environment(const std::string& attempts,
                                            const std::string& ca_bundle) {
  HttpSettings settings{first_variable({"AWS_CA_BUNDLE"})};
  if (settings.ca_bundle.empty()) settings.ca_bundle = ca_bundle;
  if (settings.ca_bundle.empty())
    settings.ca_bundle = first_variable({"CURL_CA_BUNDLE", "SSL_CERT_FILE"});

  const std::string variable = first_variable({"AWS_MAX_ATTEMPTS"});
  const std::string& stated = variable.empty() ? attempts : variable;
  if (!stated.empty()) settings.attempts = integer_in<std::uint64_t>(stated).value_or(0);
  if (settings.attempts > 0) return settings;
  throw OptionError(fmt::format(
      "{} is {}; give a whole number from 1",
      variable.empty() ? "the profile's max_attempts" : "AWS_MAX_ATTEMPTS", quote(stated)));
}

// A Get, through all its attempts. It keeps its place while it pauses, which eases a busy server.
struct HttpClient::Errand {
  Errand(Queue* from, Get request) : queue(from), get(std::move(request)) {}

  Queue* queue;  // Null once it is answered.
  Get get;
  std::optional<HttpAttempt> attempt;
  Clock::time_point due;  // Of the next one.
  std::string url;        // Of the latest, or of the redirect to follow.
  unsigned redirects = 0;
  unsigned adaptations = 0;
  std::uint64_t failures = 0;
};

HttpClient::Queue::~Queue() {
  std::unique_lock lock(client_.mutex_);
  is_closing_ = true;
  std::erase(client_.turns_, this);
  if (running_ > 0) client_.wake();
  changed_.wait(lock, [&] { return running_ == 0; });
}

void HttpClient::Queue::push(Get get) {
  const std::lock_guard lock(client_.mutex_);
  waiting_.push_back(std::move(get));
  if (waiting_.size() > 1) return;
  client_.turns_.push_back(this);
  client_.wake();
}

std::vector<HttpClient::Answer> HttpClient::Queue::collect(Clock::duration patience) {
  std::unique_lock lock(client_.mutex_);
  if (patience > Clock::duration::zero())
    changed_.wait_for(lock, patience, [&] { return !answers_.empty(); });
  return std::exchange(answers_, {});
}

HttpClient::HttpClient(std::string name, std::unique_ptr<Dialect> dialect, HttpSettings settings,
                       Notes& notes)
    : name_(std::move(name)),
      dialect_(std::move(dialect)),
      settings_(std::move(settings)),
      notes_(notes),
      multi_(Curl::get().multi_init()) {
  if (multi_ == nullptr) throw std::bad_alloc();
  // By default it closes idle ones as soon as few transfers are under way.
  Curl::get().multi_setopt(multi_, CURLMOPT_MAXCONNECTS, long{2 * kConnections});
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
      for (Errand& errand : errands_) {
        if (!errand.attempt && errand.due <= now) start(errand);
      }
      take_finished();
      sleep();
    } catch (const std::exception& error) {
      for (Errand& errand : errands_) {
        if (errand.queue != nullptr) fail(errand, error.what());
      }
    }
  }
  Curl::get().multi_cleanup(multi_);
}

bool HttpClient::admit() {
  const std::lock_guard lock(mutex_);
  errands_.remove_if([](Errand& errand) {
    if (errand.queue == nullptr) return true;
    if (!errand.queue->is_closing_) return false;
    errand.attempt.reset();
    --errand.queue->running_;
    errand.queue->changed_.notify_one();
    return true;
  });
  while (!turns_.empty() && errands_.size() < kConnections) {
    Queue* const queue = turns_.front();
    turns_.pop_front();
    errands_.emplace_back(queue, std::move(queue->waiting_.front()));
    queue->waiting_.pop_front();
    ++queue->running_;
    if (!queue->waiting_.empty()) turns_.push_back(queue);
  }
  return !is_stopping_;
}

void HttpClient::start(Errand& errand) {
  const std::string home = dialect_->url_of(errand.get);
  if (errand.redirects == 0) errand.url = home;
  const bool is_at_home =
      lower_case(Url::parse(errand.url).origin()) == lower_case(Url::parse(home).origin());
  errand.attempt.emplace(
      multi_, settings_, errand.get, errand.url,
      is_at_home ? dialect_->credentials_for(errand.url) : std::vector<std::string>{});
}

void HttpClient::take_finished() {
  const Curl& curl = Curl::get();
  int count = 0;
  if (const CURLMcode result = curl.multi_perform(multi_, &count); result != CURLM_OK)
    throw Error(fmt::format("libcurl has failed: {}", curl.multi_strerror(result)));
  while (const CURLMsg* const message = curl.multi_info_read(multi_, &count)) {
    const auto errand = std::ranges::find_if(errands_, [&](const Errand& each) {
      return each.attempt && each.attempt->handle() == message->easy_handle;
    });
    conclude(*errand, message->data.result);
  }
}

void HttpClient::conclude(Errand& errand, int result) {
  HttpAttempt::Outcome outcome = errand.attempt->finish(static_cast<CURLcode>(result));
  errand.attempt.reset();
  Reply& reply = outcome.reply;
  has_had_a_reply_ |= reply.status != 0;
  if (reply.is_success()) {
    reply.is_folder =
        errand.redirects > 0 &&
        Url::parse(errand.url).path == Url::parse(dialect_->url_of(errand.get)).path + '/';
    return answer(errand, std::move(reply));
  }
  if (reply.status != 0) {
    if (errand.adaptations < kMostAdaptations && dialect_->adapt_to(reply)) {
      ++errand.adaptations;
      errand.redirects = 0;
      return;
    }
    if (!outcome.location.empty()) return follow(errand, outcome.location);
    outcome.cause = status_text(reply);
    outcome.may_pass = is_passing_refusal(reply);
    outcome.remedy = outcome.may_pass ? "try later, or raise AWS_MAX_ATTEMPTS"  //
                                      : dialect_->remedy_for(reply);
  }

  const std::uint64_t attempts =
      has_had_a_reply_ ? settings_.attempts : std::min(settings_.attempts, kAttemptsAtAStranger);
  if (++errand.failures < attempts && outcome.may_pass) {
    const std::string news =
        fmt::format("{}: requests were repeated after: {}", name_, outcome.cause);
    result == CURLE_OPERATION_TIMEDOUT ? notes_.warn(news) : notes_.note(news);
    errand.due = Clock::now() + pause_after(errand.failures, outcome.retry_after_seconds);
    errand.redirects = 0;
    return;
  }
  reply.failure = fmt::format(
      "{}, from {}{}; {}", outcome.cause, printable(Url::parse(errand.url).origin()),
      errand.failures > 1 ? fmt::format(" at attempt {}", errand.failures) : "", outcome.remedy);
  answer(errand, std::move(reply));
}

void HttpClient::follow(Errand& errand, const std::string& location) {
  const std::string lower = lower_case(location);
  const bool may_be_plain = Url::parse(errand.url).scheme == "http";
  if (!lower.starts_with("https://") && !(may_be_plain && lower.starts_with("http://"))) {
    return fail(errand, fmt::format("the server redirects to a URL that is not {}; mend the server",
                                    may_be_plain ? "HTTP or HTTPS" : "HTTPS"));
  }
  if (++errand.redirects > kMostRedirects)
    return fail(errand, "the server redirects without end; check the URL");
  errand.url = location;
}

void HttpClient::answer(Errand& errand, Reply reply) {
  errand.attempt.reset();
  const std::lock_guard lock(mutex_);
  Queue& queue = *errand.queue;
  queue.answers_.push_back({std::move(errand.get), std::move(reply)});
  --queue.running_;
  queue.changed_.notify_one();
  errand.queue = nullptr;
}

void HttpClient::fail(Errand& errand, std::string failure) {
  Reply reply;
  reply.failure = std::move(failure);
  answer(errand, std::move(reply));
}

// Until a socket, a timer of libcurl's, a pause or a caller needs the thread.
void HttpClient::sleep() {
  const Clock::time_point now = Clock::now();
  Clock::time_point until = now + std::chrono::minutes(1);
  for (const Errand& errand : errands_) {
    if (!errand.attempt) until = std::clamp(errand.due, now, until);
  }
  if (until == now) return;
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(until - now);
  const CURLMcode result =
      Curl::get().multi_poll(multi_, nullptr, 0, static_cast<int>(wait.count()), nullptr);
  if (result != CURLM_OK)
    throw Error(fmt::format("libcurl has failed: {}", Curl::get().multi_strerror(result)));
}

// With the mutex held, which keeps the thread from freeing the handle meanwhile.
void HttpClient::wake() { Curl::get().multi_wakeup(multi_); }

}  // namespace forebay::remote
