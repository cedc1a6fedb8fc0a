#include "device/locality.hpp"

#include <hwloc.h>

#include <array>

namespace forebay {

Locality::Locality(const std::string& pci_address) {
  hwloc_topology_t topology = nullptr;
  if (pci_address.empty() || hwloc_topology_init(&topology) != 0) return;
  topology_ = {topology, hwloc_topology_destroy};
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
  if (hwloc_topology_load(topology) != 0) return;
  hwloc_obj* const device = hwloc_get_pcidev_by_busidstring(topology, pci_address.c_str());
  if (device == nullptr) return;

  // A launcher's own binding (taskset, Slurm, mpirun) is narrowed, never widened.
  decltype(cpus_) cpus(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (hwloc_get_cpubind(topology, cpus.get(), HWLOC_CPUBIND_THREAD) != 0) return;
  hwloc_bitmap_and(cpus.get(), cpus.get(), hwloc_get_non_io_ancestor_obj(topology, device)->cpuset);
  if (hwloc_bitmap_iszero(cpus.get()) == 0) cpus_ = std::move(cpus);
}

std::string Locality::cpus() const {
  std::array<char, 256> text{};
  if (cpus_) hwloc_bitmap_list_snprintf(text.data(), text.size(), cpus_.get());
  return text.data();
}

void Locality::bind_this_thread() const {
  if (cpus_) hwloc_set_cpubind(topology_.get(), cpus_.get(), HWLOC_CPUBIND_THREAD);
}

}  // namespace forebay
