#include "frontends/cli/machine/disk_mount.hpp"

#define FUSE_USE_VERSION 35
#include <fcntl.h>
#include <fmt/core.h>
#include <fuse_lowlevel.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <deque>

#include "base/posix.hpp"
#include "emulation/delay_line.hpp"
#include "emulation/page_cache_cap.hpp"
#include "forebay/error.hpp"

namespace forebay::cli {
namespace {

constexpr double kForever = 1e9;  // Seconds: the tree is as it was at the start.
constexpr std::string_view kCountersAttribute = "user.forebay.counters";
// Lets the elevator see a deep queue whole.
constexpr unsigned kMostRequests = 1024;

// Keeps the mount's pages within their cap. It has a thread of its own because dropping a page
// waits for any read of it, which the other threads must be free to answer.
class PageDropper {
 public:
  PageDropper(fuse_session* session, std::uint64_t cap_bytes)
      : session_(session), cap_(cap_bytes) {}

  void admit(fuse_ino_t inode, Extent extent) {
    const std::lock_guard lock(mutex_);
    for (const auto& range : cap_.admit({inode, extent.pages()})) due_.push_back(range);
    if (!due_.empty()) changed_.notify_one();
  }

  [[nodiscard]] bool holds(fuse_ino_t inode, Extent extent) {
    const std::lock_guard lock(mutex_);
    return cap_.holds({inode, extent.pages()});
  }

  // Asks the thread to end, and says whether it has. Requests must be served until then.
  bool finish() {
    thread_.request_stop();
    return finished_;
  }

 private:
  void run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return !due_.empty(); }) && !stop.stop_requested()) {
      const PageCacheCap::Range range = due_.front();
      due_.pop_front();
      lock.unlock();
      fuse_lowlevel_notify_inval_inode(session_, range.file, static_cast<off_t>(range.pages.offset),
                                       static_cast<off_t>(range.pages.size));
      lock.lock();
    }
    finished_ = true;
  }

  fuse_session* session_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  PageCacheCap cap_;
  std::deque<PageCacheCap::Range> due_;
  std::atomic<bool> finished_ = false;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

// What FUSE's callbacks work on. A node's inode is its number plus one.
struct Server {
  const DiskLayout& layout;
  const DiskMount& mount;
  std::optional<PageDropper> dropper{};
  std::optional<EmulatedDisk> disk{};
  DelayLine metadata{mount.profile.metadata_seconds};

  static Server& of(fuse_req_t request) {
    return *static_cast<Server*>(fuse_req_userdata(request));
  }
  [[nodiscard]] const DiskLayout::Node& node(fuse_ino_t inode) const {
    return layout.nodes()[inode - 1];
  }
  [[nodiscard]] struct stat status(fuse_ino_t inode) const {
    struct stat status = node(inode).status;
    status.st_ino = inode;
    return status;
  }
};

void on_init(void* /*server*/, fuse_conn_info* connection) {
  connection->max_background = connection->congestion_threshold = kMostRequests;
}

void on_lookup(fuse_req_t request, fuse_ino_t parent, const char* name) {
  Server& server = Server::of(request);
  fuse_entry_param entry{};  // Inode 0 tells the kernel to remember that there is none.
  entry.attr_timeout = entry.entry_timeout = kForever;
  if (const auto found = server.layout.find(parent - 1, name)) {
    entry.ino = *found + 1;
    entry.attr = server.status(entry.ino);
  }
  server.metadata.post([=] { fuse_reply_entry(request, &entry); });
}

void on_getattr(fuse_req_t request, fuse_ino_t inode, fuse_file_info* /*file*/) {
  Server& server = Server::of(request);
  server.metadata.post(
      [request, status = server.status(inode)] { fuse_reply_attr(request, &status, kForever); });
}

void on_readdir(fuse_req_t request, fuse_ino_t inode, std::size_t size, off_t first,
                fuse_file_info* /*file*/) {
  Server& server = Server::of(request);
  const DiskLayout::Node& directory = server.node(inode);
  std::vector<char> entries(size);
  std::size_t used = 0;
  for (auto i = static_cast<std::size_t>(first); i < directory.children.size() + 2; ++i) {
    const fuse_ino_t entry =
        i == 0 ? inode : (i == 1 ? directory.parent : directory.children[i - 2]) + 1;
    const char* const name = i == 0 ? "." : i == 1 ? ".." : server.node(entry).name.c_str();
    const struct stat status = server.status(entry);
    const std::size_t needed = fuse_add_direntry(request, entries.data() + used, size - used, name,
                                                 &status, static_cast<off_t>(i + 1));
    if (needed > size - used) break;
    used += needed;
  }
  server.metadata.post([=] { fuse_reply_buf(request, entries.data(), used); });
}

void on_open(fuse_req_t request, fuse_ino_t inode, fuse_file_info* file) {
  Server& server = Server::of(request);
  const int fd = ::open(server.node(inode).path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) {
    fuse_reply_err(request, errno);
    return;
  }
  file->fh = static_cast<std::uint64_t>(fd);
  file->keep_cache = 1;
  server.metadata.post([request, fd, opened = *file] {
    if (fuse_reply_open(request, &opened) != 0) ::close(fd);
  });
}

void on_release(fuse_req_t request, fuse_ino_t /*inode*/, fuse_file_info* file) {
  ::close(static_cast<int>(file->fh));
  fuse_reply_err(request, 0);
}

void on_read(fuse_req_t request, fuse_ino_t inode, std::size_t size, off_t offset,
             fuse_file_info* file) {
  Server& server = Server::of(request);
  const DiskLayout::Node& node = server.node(inode);
  const auto start = static_cast<std::uint64_t>(offset);
  const Extent extent{
      start, std::min(size, left_after(static_cast<std::uint64_t>(node.status.st_size), start))};
  if (extent.size == 0) {
    fuse_reply_buf(request, nullptr, 0);
    return;
  }
  const bool enters_page_cache = server.dropper && (file->flags & O_DIRECT) == 0;
  const bool is_kept =
      enters_page_cache && server.mount.keeps_pages && server.dropper->holds(inode, extent);
  const auto reply = [=, &server](std::span<const std::byte> bytes, int error) {
    if (error != 0) {
      fuse_reply_err(request, error);
      return;
    }
    fuse_reply_buf(request, reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (enters_page_cache && !is_kept) server.dropper->admit(inode, extent);
  };
  EmulatedDisk::Read read{static_cast<int>(file->fh), extent, node.disk_offset, reply};
  is_kept ? EmulatedDisk::serve_at_once(read) : server.disk->submit(std::move(read));
}

void on_getxattr(fuse_req_t request, fuse_ino_t /*inode*/, const char* name, std::size_t size) {
  const Server& server = Server::of(request);
  const std::string text = server.mount.describe(server.disk->counters());
  if (name != kCountersAttribute) {
    fuse_reply_err(request, ENODATA);
  } else if (size == 0) {
    fuse_reply_xattr(request, 2 * text.size());  // The numbers may grow before the second call.
  } else if (size < text.size()) {
    fuse_reply_err(request, ERANGE);
  } else {
    fuse_reply_buf(request, text.data(), text.size());
  }
}

struct EndSession {
  void operator()(fuse_session* session) const {
    fuse_session_unmount(session);
    fuse_session_destroy(session);
  }
};
using Session = std::unique_ptr<fuse_session, EndSession>;

Session mount_session(Server& server) {
  fuse_lowlevel_ops operations{};
  operations.init = on_init;
  operations.lookup = on_lookup;
  operations.getattr = on_getattr;
  operations.readdir = on_readdir;
  operations.open = on_open;
  operations.release = on_release;
  operations.read = on_read;
  operations.getxattr = on_getxattr;

  fuse_args arguments{};
  fuse_opt_add_arg(&arguments, "forebay");
  fuse_opt_add_arg(&arguments, "-oro,default_permissions,fsname=emulated-disk,subtype=forebay");
  Session session(fuse_session_new(&arguments, &operations, sizeof operations, &server));
  fuse_opt_free_args(&arguments);
  if (!session || fuse_session_mount(session.get(), server.mount.directory.c_str()) != 0) {
    throw Error(
        fmt::format("{}: cannot mount the emulated disk; it needs the package fuse3 and access to "
                    "/dev/fuse (in Docker: --device /dev/fuse --cap-add SYS_ADMIN)",
                    server.mount.directory.string()));
  }
  return session;
}

UniqueFd catch_ending_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return UniqueFd(::signalfd(-1, &signals, SFD_CLOEXEC));
}

// Not libfuse's own loop, which would stop serving while the dropper still needs it.
void serve_requests(fuse_session* session, Server& server, const UniqueFd& signals) {
  fuse_buf buffer{};
  std::array<pollfd, 2> ready{{{fuse_session_fd(session), POLLIN, 0}, {signals.get(), POLLIN, 0}}};
  while (fuse_session_exited(session) == 0) {
    if (::poll(ready.data(), ready.size(), -1) < 0) continue;
    if (ready[1].revents != 0 && (!server.dropper || server.dropper->finish())) break;
    if (ready[0].revents == 0) continue;
    const int size = fuse_session_receive_buf(session, &buffer);
    if (size > 0) fuse_session_process_buf(session, &buffer);
    if (size < 0 && size != -EINTR && size != -EAGAIN) break;
  }
  std::free(buffer.mem);
}

}  // namespace

EmulatedDisk::Counters serve_disk(const DiskLayout& layout, const DiskMount& mount) {
  const UniqueFd signals = catch_ending_signals();
  Session session;  // First, because the server's threads use it until they end.
  Server server{layout, mount};
  session = mount_session(server);
  // A request may be withdrawn between poll() and the read.
  ::fcntl(fuse_session_fd(session.get()), F_SETFL, O_NONBLOCK);
  if (mount.page_cache_bytes) server.dropper.emplace(session.get(), *mount.page_cache_bytes);
  const EmulatedDisk& disk = server.disk.emplace(mount.profile, layout.size_bytes());
  mount.on_mounted();
  serve_requests(session.get(), server, signals);
  return disk.counters();
}

}  // namespace forebay::cli
