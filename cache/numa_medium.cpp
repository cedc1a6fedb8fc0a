#include "cache/numa_medium.hpp"

#include <fmt/core.h>
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bitset>

#include "base/memory.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

// The kernel has at most 1024 nodes. It takes a mask as an array of words, and its length plus one.
using NodeMask = std::bitset<1024>;
constexpr unsigned long kMaskBits = NodeMask().size() + 1;

bool is_bound_to(std::span<std::byte> bytes, unsigned node) {
  int policy = 0;
  NodeMask nodes;
  return ::syscall(SYS_get_mempolicy, &policy, &nodes, kMaskBits, bytes.data(), MPOL_F_ADDR) == 0 &&
         policy == MPOL_BIND && nodes == NodeMask().set(node);
}

void bind_to(std::span<std::byte> bytes, unsigned node) {
  const NodeMask nodes = NodeMask().set(node);
  if (::syscall(SYS_mbind, bytes.data(), bytes.size(), MPOL_BIND, &nodes, kMaskBits, 0) == 0)
    return;
  throw Error(
      fmt::format("cannot bind memory to NUMA node {}: {}; in Docker, add --cap-add SYS_NICE", node,
                  errno_text()));
}

// Memory that is bound to a node, and never takes more than the node has free. The kernel hands a
// node's memory out afresh at each boot, so nothing in it can be durable.
class NodeRegion final : public Region {
 public:
  NodeRegion(std::unique_ptr<Region> memory, const NumaNode& node)
      : memory_(std::move(memory)), node_(node) {
    ::madvise(bytes().data(), bytes().size(), MADV_HUGEPAGE);
  }

  [[nodiscard]] std::span<std::byte> bytes() const override { return memory_->bytes(); }

  void back(std::span<const std::byte> range) override {
    // In steps, since others may be taking the node's memory too.
    constexpr std::uint64_t kStepBytes = 8 * kMiB;
    for (std::uint64_t done = 0; done < range.size(); done += kStepBytes) {
      const auto step = range.subspan(done, std::min(kStepBytes, range.size() - done));
      const std::uint64_t needed = absent_bytes(whole_pages(step));
      if (needed > 0 && needed > node_.free_bytes())
        throw Error(fmt::format("NUMA node {} is full", node_.number));
      memory_->back(step);
    }
  }

 private:
  std::unique_ptr<Region> memory_;
  const NumaNode& node_;
};

class NumaMedium final : public Medium {
 public:
  NumaMedium(const NumaNode& node, bool is_shared)
      : Medium({.kind = "numa",
                .description = fmt::format("NUMA node {} ({})", node.number, node.kind),
                .remark = is_shared ? ""
                                    : "the NUMA tier is private, and ends with this process; for "
                                      "jobs and workers to share it, name a `cache` on tmpfs",
                .name_suffix = fmt::format("-node{}", node.number),
                .is_shared = is_shared}),
        node_(node) {}

  [[nodiscard]] std::uint64_t free_bytes() const override { return node_.free_bytes(); }

  [[nodiscard]] std::unique_ptr<Region> map(const CacheFile& file) override {
    // The policy goes with the file, and no page of it is allocated before back().
    std::unique_ptr<Region> memory = map_file(file);
    bind_to(memory->bytes(), node_.number);
    return std::make_unique<NodeRegion>(std::move(memory), node_);
  }

  [[nodiscard]] std::unique_ptr<Region> allocate(std::uint64_t size_bytes) override {
    // memkind takes no node's number, and knows only those in KMEM mode.
    std::unique_ptr<Region> memory = allocate_by_memkind(size_bytes);
    if (!memory || !is_bound_to(memory->bytes(), node_.number)) return nullptr;
    return std::make_unique<NodeRegion>(std::move(memory), node_);
  }

 private:
  NumaNode node_;
};

}  // namespace

std::unique_ptr<Medium> numa_medium(const NumaNode& node, const CacheDirectory* cache) {
  return std::make_unique<NumaMedium>(node, cache != nullptr && cache->is_in_memory());
}

}  // namespace forebay
