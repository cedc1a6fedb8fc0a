#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include "formats/computed/computed.hpp"
#include "runtime/job/open_dataset.hpp"

// Threads in place of the processes that call a Python Dataset.
namespace forebay::test {

inline std::string computed_record(std::string_view bulk) {
  const computed::Head head{computed::Head::Kind::sample, 0, bulk.size(), 0};
  return std::string(as_text(std::as_bytes(std::span(&head, 1)))).append(bulk);
}

inline void serve_records(const UniqueFd& socket, const std::vector<std::string>& records) {
  for (computed::Workers::Request request{};
       ::recv(socket.get(), &request, sizeof request, MSG_WAITALL) == sizeof request;) {
    for (std::uint64_t index = request.first; index < request.first + request.count; ++index) {
      const std::string reply =
          std::string(sizeof(computed::Workers::Times), '\0') + records.at(index);
      ::send(socket.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
    }
  }
}

inline FormatOpener computing(const std::vector<std::string>& records) {
  return [shared =
              std::make_shared<const std::vector<std::string>>(records)](const Context& context) {
    std::vector<computed::Workers::Process> processes;
    const auto threads = std::make_shared<std::vector<std::jthread>>();
    for (std::array<int, 2> ends{}; processes.size() < 3;) {
      ensure(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0,
             "a socket opens");
      processes.push_back({UniqueFd(ends[0]), ::getpid()});
      threads->emplace_back(
          [shared, socket = UniqueFd(ends[1])] { serve_records(socket, *shared); });
    }
    const std::shared_ptr<computed::Workers> workers(
        new computed::Workers("test", std::move(processes), OnError::fail),
        [threads](const computed::Workers* closed) {
          delete closed;
          threads->clear();
        });
    return computed::open({"test", shared->size(), ""}, workers, context.options, *context.notes);
  };
}

}  // namespace forebay::test
