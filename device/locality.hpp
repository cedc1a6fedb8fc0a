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
  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)> topology_{nullptr, nullptr};
  std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_s*)> cpus_{nullptr, nullptr};
};

}  // namespace forebay
