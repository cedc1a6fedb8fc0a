#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <thread>

#include "base/notes.hpp"
#include "io/remote/http.hpp"

namespace forebay::remote {

// Runs Gets side by side, over connections that it keeps. It follows redirects, and tries again
// after faults that may pass. It has a thread of its own, so that transfers go on while their
// callers are busy. Thread-safe.
class HttpClient {
 public:
  // The most requests under way, and so connections to a server.
  static constexpr std::size_t kConnections = 128;

  struct Answer {
    Get get;
    Reply reply;
  };

  // One caller's Gets, which start in the order pushed. Queues take turns for the connections.
  // For one thread at a time; the client must outlive it.
  class Queue {
   public:
    explicit Queue(HttpClient& client) : client_(client) {}
    Queue(const Queue&) = delete;
    Queue& operator=(const Queue&) = delete;
    // Cancels what is left. Nothing is written to any destination after it.
    ~Queue();

    void push(Get get);
    // The answers that are ready, after waiting up to `patience` for the first.
    std::vector<Answer> collect(Clock::duration patience);

   private:
    friend class HttpClient;
    HttpClient& client_;
    // Under the client's mutex.
    std::deque<Get> waiting_;
    std::size_t running_ = 0;
    std::vector<Answer> answers_;
    bool is_closing_ = false;
    std::condition_variable changed_;
  };

  // `name` is the server's, for notes. Throws Error if libcurl is missing.
  HttpClient(std::string name, std::unique_ptr<Dialect> dialect, HttpSettings settings,
             Notes& notes);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  // Blocks until all are answered; the replies are in their order.
  std::vector<Reply> get_all(std::vector<Get> gets);

 private:
  struct Errand;

  void run();
  // Returns false once the client is being destroyed.
  bool admit();
  void start(Errand& errand);
  void take_finished();
  void conclude(Errand& errand, int result);
  void follow(Errand& errand, const std::string& location);
  void answer(Errand& errand, Reply reply);
  void fail(Errand& errand, std::string failure);
  void sleep();
  void wake();

  std::string name_;
  std::unique_ptr<Dialect> dialect_;
  HttpSettings settings_;
  Notes& notes_;
  void* multi_;  // libcurl's, which the thread frees.

  std::mutex mutex_;
  std::deque<Queue*> turns_;  // Those with Gets waiting.
  bool is_stopping_ = false;

  // The thread's own.
  std::list<Errand> errands_;
  bool has_had_a_reply_ = false;

  std::thread thread_;
};

}  // namespace forebay::remote
