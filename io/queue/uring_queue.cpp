#include <liburing.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "io/queue/read_queue.hpp"

namespace forebay {
namespace {

// Buffers are not registered: the kernel refuses to for file mappings, which the tier is.
class UringQueue final : public ReadQueue {
 public:
  UringQueue() {
    const int code = io_uring_queue_init(kDepth, &ring_, 0);
    if (code < 0) throw std::system_error(-code, std::generic_category());
    // This feature came with IORING_OP_READ, in Linux 5.6.
    if ((ring_.features & IORING_FEAT_RW_CUR_POS) == 0) {
      io_uring_queue_exit(&ring_);
      throw std::system_error(ENOSYS, std::generic_category());
    }
    // Reads that block, as on some network file systems, get only four kernel threads for each CPU
    // by default. Before Linux 5.15, this has no effect.
    std::array<unsigned, 2> workers{kDepth, 0};
    io_uring_register_iowq_max_workers(&ring_, workers.data());
  }
  UringQueue(const UringQueue&) = delete;
  UringQueue& operator=(const UringQueue&) = delete;
  ~UringQueue() override { io_uring_queue_exit(&ring_); }

  void push(const Call& call) override {
    io_uring_sqe* const entry = io_uring_get_sqe(&ring_);  // Never null within kDepth.
    io_uring_prep_read(entry, call.fd, call.into.data(), static_cast<unsigned>(call.into.size()),
                       call.offset);
    entry->user_data = call.id;
  }

  void collect(std::vector<Result>& results, unsigned at_least) override {
    const std::size_t wanted = results.size() + at_least;
    do {
      const int code = io_uring_submit_and_wait(&ring_, at_least);
      if (code < 0 && code != -EINTR && code != -EAGAIN && code != -EBUSY) {
        throw std::system_error(-code, std::generic_category(), "io_uring_enter");
      }
      io_uring_cqe* completion = nullptr;
      while (io_uring_peek_cqe(&ring_, &completion) == 0) {
        results.push_back({static_cast<std::uint32_t>(completion->user_data), completion->res});
        io_uring_cqe_seen(&ring_, completion);
      }
    } while (results.size() < wanted);
  }

 private:
  io_uring ring_{};
};

}  // namespace

std::unique_ptr<ReadQueue> make_uring_queue() { return std::make_unique<UringQueue>(); }

}  // namespace forebay
