#pragma once

#include <memory>
#include <string>

struct hwloc_topology;
struct hwloc_bitmap_s;

namespace forebay {

// The CPUs near a PCI device, of those that the creating thread may use. Memory follows its
// threads: Linux places a page on the node of the thread that first touches or pins it.
class Locality {
 public:
  // The set is empty if hwloc does not know the device, or none of its CPUs may be used.
  explicit Locality(const std::string& pci_address);

  // "0-15,32-47", or empty.
  [[nodiscard]] std::string cpus() const;
  // Thread-safe. A failure only costs speed, and is ignored.
  void bind_this_thread() const;

 private:
  struct Free {
    void operator()(hwloc_topology* topology) const;
    void operator()(hwloc_bitmap_s* bitmap) const;
  };

  std::unique_ptr<hwloc_topology, Free> topology_;
  std::unique_ptr<hwloc_bitmap_s, Free> cpus_;
};

}  // namespace forebay
