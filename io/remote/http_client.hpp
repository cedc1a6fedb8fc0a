#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "base/notes.hpp"
#include "io/remote/http.hpp"

namespace forebay::remote {

class Curl;

// Runs Gets side by side, over connections that it keeps. It follows and remembers redirects,
// retries after transient errors, and starts nothing while a server has asked it to wait. It has a
// thread of its own, so that transfers go on while their callers are busy. Thread-safe.
class HttpClient {
 public:
  // The most requests under way, and so connections to a server.
  static constexpr std::size_t kConnections = 128;

  struct Completion {
    Get get;
    Reply reply;
  };

  // One caller's Gets, which start in the order pushed. Queues take turns for the connections.
  // For one thread at a time; the client must outlive it.
  class Queue {
   public:
    explicit Queue(HttpClient& client) : client_(client) {}
    // Cancels the remaining Gets. No destination is written after it returns.
    ~Queue();

    void push(Get get);
    // The completions that are ready, after waiting up to `timeout` for the first.
    std::vector<Completion> collect(Clock::duration timeout);

   private:
    friend class HttpClient;
    HttpClient& client_;
    // Under the client's mutex.
    std::deque<Get> waiting_;
    std::size_t running_ = 0;
    std::vector<Completion> completions_;
    bool is_closing_ = false;
    std::condition_variable changed_;
  };

  // `name` is the server's, for notes. Throws Error if libcurl is missing.
  HttpClient(std::string name, std::unique_ptr<Service> service, HttpSettings settings,
             Notes& notes);
  ~HttpClient();

  // Blocks until all are complete. The replies are in the order of `gets`.
  std::vector<Reply> get_all(std::vector<Get> gets);

 private:
  struct Request;

  void run();
  // Returns false once the client is being destroyed.
  bool admit();
  void start(Request& request);
  void take_finished();
  void finish_attempt(Request& request, int result);
  void succeed(Request& request, Reply reply);
  void pause(double seconds);
  void follow(Request& request, const std::string& location);
  void complete(Request& request, Reply reply);
  void fail(Request& request, std::string failure);
  void sleep();
  void wake();

  std::string name_;
  std::unique_ptr<Service> service_;
  HttpSettings settings_;
  Notes& notes_;
  const Curl& curl_;
  void* multi_;  // libcurl's multi handle, which the thread frees.

  std::mutex mutex_;
  std::deque<Queue*> ready_queues_;  // The queues that have Gets waiting.
  bool is_stopping_ = false;

  // Used only by `thread_`.
  std::list<Request> requests_;
  std::unordered_map<std::string, std::string> redirects_;  // By URL: where it led last.
  Clock::time_point paused_until_;
  bool has_had_a_reply_ = false;

  std::thread thread_;
};

}  // namespace forebay::remote
