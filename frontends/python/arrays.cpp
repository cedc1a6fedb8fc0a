#include "frontends/python/arrays.hpp"

#include <fmt/format.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <map>

#include "forebay/error.hpp"
#include "frontends/python/patience.hpp"

namespace forebay::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

using DeviceCode = std::pair<int, int>;  // DLPack's type, and a number.
constexpr DeviceCode kHost{nb::device::cpu::value, 0};
// DLPack's numbers for streams are CUDA's handles, except that -1 asks for no synchronisation.
constexpr std::intptr_t kNoStream = -1;

struct Array {
  const void* data;
  ElementType type;
  Shape shape;
};

nb::dlpack::dtype dlpack_type(ElementType type) {
  using Code = nb::dlpack::dtype_code;
  constexpr std::array kCodes{Code::Bool, Code::Int, Code::UInt, Code::Float, Code::Complex};
  const Code code = kCodes.at(std::string_view("biufc").find(traits_of(type).kind));
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

// The result is a view that keeps `owner` alive; or a copy, if `owner` is null.
template <class Framework>
nb::object wrap(const Array& array, nb::handle owner, DeviceCode device = kHost) {
  const std::vector<std::size_t> shape(array.shape.begin(), array.shape.end());
  // The batch is the user's own, to write to as well.
  return nb::ndarray<Framework>(const_cast<void*>(array.data), shape.size(), shape.data(), owner,
                                nullptr, dlpack_type(array.type), device.first, device.second)
      .cast(owner.is_valid() ? nb::rv_policy(nb::rv_policy::reference)
                             : nb::rv_policy(nb::rv_policy::copy));
}

// JAX names one stream to `__dlpack__`, computes on another, and lets go of an array as soon as the
// work on it is queued. DLPack has no way to say so.
bool is_called_by_jax() {
  return nb::cast<std::string>(nb::globals().get("__name__", nb::str(""))).starts_with("jax.");
}

class HeldBatch {
 public:
  HeldBatch(Batch batch, DeviceCode place)
      : device(std::move(place)), batch_(std::make_unique<Batch>(std::move(batch))) {
    for (const Tensor& field : batch_->fields()) size_bytes_ += field.size_bytes();
  }
  HeldBatch(HeldBatch&&) = default;
  HeldBatch& operator=(HeldBatch&&) = delete;
  ~HeldBatch() {
    // Giving it back takes a lock, which a thread that the fork left behind may hold.
    if (forks_at_birth_ != fork_count()) std::ignore = batch_.release();
    if (!batch_ || !is_on_unknown_stream) return;
    try {
      without_gil([&] { batch_->wait_for_gpu(); });
    } catch (const DeviceError&) {
      return;  // A GPU that has failed runs nothing more, and the next batch says so.
    }
  }

  const Batch* operator->() const { return batch_.get(); }

  // A copy of a field that is a small part of the batch, such as a label, so that keeping it does
  // not keep the images. It is made once, so that all views see each other's writes. Else null.
  [[nodiscard]] nb::handle copy_of(const Tensor& field) const {
    if (device != kHost || 16 * field.size_bytes() >= size_bytes_) return {};
    nb::object& copy = copies_[field.name()];
    if (!copy.is_valid()) copy = nb::bytearray(field.data(), field.size_bytes());
    return copy;
  }

  DeviceCode device;
  mutable bool is_on_unknown_stream = false;

 private:
  unsigned forks_at_birth_ = fork_count();
  std::unique_ptr<Batch> batch_;
  std::size_t size_bytes_ = 0;
  mutable std::map<std::string_view, nb::object> copies_;
};

// A tensor, or one record of it.
struct Field {
  nb::object owner;
  Tensor tensor;
  std::optional<std::size_t> record{};

  [[nodiscard]] const HeldBatch& batch() const { return *nb::inst_ptr<HeldBatch>(owner); }
  [[nodiscard]] bool is_dense() const { return record || tensor.dense(); }
  [[nodiscard]] Array array() const {
    if (!record) return {tensor.data(), tensor.type(), tensor.shape()};
    const Shape shape = tensor.record_shape(*record);
    std::size_t size_bytes = size_of(tensor.type());
    for (const std::int64_t length : shape) size_bytes *= length;
    if (size_bytes != tensor.record(*record).size()) {
      throw DataError(
          fmt::format("record {}: its '{}' differs in type from others in its batch; store all "
                      "alike, or read them with a forebay.Dataset",
                      batch()->ids()[*record], tensor.name()));
    }
    return {tensor.record(*record).data(), tensor.type(), shape};
  }

  template <class Framework>
  [[nodiscard]] nb::object view() const {
    Array lent = array();
    const nb::handle copy = batch().copy_of(tensor);
    if (!copy.is_valid()) return wrap<Framework>(lent, owner, batch().device);
    lent.data = PyByteArray_AsString(copy.ptr()) +
                (static_cast<const char*>(lent.data) - static_cast<const char*>(tensor.data()));
    return wrap<Framework>(lent, copy);
  }

  [[nodiscard]] std::size_t length() const {
    if (record) throw nb::type_error("this is one record; convert it to an array first");
    return batch()->size();
  }

  [[nodiscard]] std::optional<Field> at(std::ptrdiff_t index) const {
    const auto count = static_cast<std::ptrdiff_t>(length());
    if (index < -count || index >= count) throw nb::index_error("the batch has no such record");
    const std::size_t own = index < 0 ? index + count : index;
    if (tensor.record(own).empty() && tensor.record_shape(own).empty()) return std::nullopt;
    return Field{owner, tensor, own};
  }

  [[nodiscard]] nb::object numpy() const {
    if (batch().device != kHost)
      throw nb::type_error("this field is on a GPU; use from_dlpack(), or set `device` to cpu");
    return view<nb::numpy>();
  }

  [[nodiscard]] nb::object dlpack(std::optional<std::intptr_t> stream, std::optional<bool> copy,
                                  const nb::kwargs& rest) const {
    if (copy.value_or(false)) return numpy().attr("copy")().attr("__dlpack__")(**rest);
    if (batch().device != kHost) {
      if (stream != kNoStream) batch()->use_on(std::bit_cast<void*>(stream.value_or(0)));
      batch().is_on_unknown_stream |= is_called_by_jax();
    }
    return view<nb::array_api>().attr("__dlpack__")(**rest);
  }
};

nb::tuple as_tuple(Shape shape) {
  return nb::tuple(nb::cast(std::vector(shape.begin(), shape.end())));
}

// As int64, which every framework can index with.
nb::object counts_to_numpy(std::span<const std::uint64_t> counts) {
  const std::array shape{static_cast<std::int64_t>(counts.size())};
  // Cheaper than a copy that NumPy makes.
  const nb::bytearray copy(counts.data(), counts.size_bytes());
  return wrap<nb::numpy>({copy.data(), ElementType::int64, shape}, copy);
}

std::vector<std::string_view> names_in(const HeldBatch& batch) {
  std::vector<std::string_view> names;
  for (const Tensor& field : batch->fields()) names.push_back(field.name());
  return names;
}

Field field_of(nb::pointer_and_handle<HeldBatch> batch, std::string_view name) {
  for (const Tensor& field : (*batch.p)->fields()) {
    if (field.name() == name) return {nb::borrow(batch.h), field};
  }
  throw nb::key_error(fmt::format("the dataset has no field '{}'; it has {}", name,
                                  fmt::join(names_in(*batch.p), ", "))
                          .c_str());
}

void bind_field(nb::module_& module) {
  nb::class_<Field>(
      module, "Field",
      "One field of a batch. Pass it to from_dlpack() of NumPy, PyTorch or JAX.\n\n"
      "That copies nothing large, and the result stays right for as long as you keep it. If the\n"
      "records differ in shape, it is flat; field[i] is always one record, or None for a null.")
      .def_prop_ro("name", [](const Field& field) { return field.tensor.name(); })
      .def_prop_ro(
          "dtype", [](const Field& field) { return name_of(field.tensor.type()); },
          "NumPy's name for the type of its elements.")
      .def_prop_ro("shape", [](const Field& field) { return as_tuple(field.array().shape); })
      .def_prop_ro("dense", &Field::is_dense, "Whether its records agree in type and shape.")
      .def_prop_ro(
          "offsets",
          [](const Field& field) {
            return counts_to_numpy(
                field.tensor.offsets().first(field.is_dense() ? 0 : field.length() + 1));
          },
          "Empty if dense; otherwise each record's byte offset, and then the total.")
      .def("numpy", &Field::numpy, "As a NumPy array, which shares memory with the other views.")
      .def("__len__", &Field::length)
      .def("__getitem__", &Field::at)
      .def("__iter__",
           [](const Field& field) {
             nb::list records;
             for (std::size_t i = 0; i < field.length(); ++i)
               records.append(field.at(static_cast<std::ptrdiff_t>(i)));
             return nb::iter(records);
           })
      .def(
          "__array__",
          [](const Field& field, nb::handle dtype, std::optional<bool> copy) {
            return field.numpy().attr("astype")(
                dtype.is_none() ? nb::cast(name_of(field.tensor.type())) : dtype,
                "copy"_a = copy.value_or(false));
          },
          "dtype"_a.none() = nb::none(), "copy"_a = nb::none())
      .def("__dlpack__", &Field::dlpack, "stream"_a = nb::none(), "copy"_a = nb::none(), "rest"_a)
      .def("__dlpack_device__", [](const Field& field) { return field.batch().device; })
      .def("__repr__", [](const Field& field) {
        return fmt::format("<forebay.Field '{}': {}[{}]>", field.tensor.name(),
                           name_of(field.tensor.type()), fmt::join(field.array().shape, ", "));
      });
}

}  // namespace

void bind_arrays(nb::module_& module) {
  bind_field(module);
  nb::class_<HeldBatch>(module, "Batch",
                        "Records by field, as in batch['data']. Keep it for as long as you like.")
      .def("__getitem__", field_of)
      .def("__contains__",
           [](const HeldBatch& batch, std::string_view name) {
             return std::ranges::count(names_in(batch), name) > 0;
           })
      .def("__iter__", [](const HeldBatch& batch) { return nb::iter(nb::cast(names_in(batch))); })
      .def("keys", names_in, "The names of its fields.")
      .def_prop_ro(
          "size", [](const HeldBatch& batch) { return batch->size(); }, "How many records it has.")
      .def_prop_ro(
          "padding", [](const HeldBatch& batch) { return batch->padding(); },
          "How many of the last are only repeats, which keep ranks in step.")
      .def_prop_ro(
          "ids", [](const HeldBatch& batch) { return counts_to_numpy(batch->ids()); },
          "Each record's position in the dataset's stored order.")
      .def("__repr__", [](const HeldBatch& batch) {
        return fmt::format("<forebay.Batch of {}: {}>", batch->size(),
                           fmt::join(names_in(batch), ", "));
      });
}

nb::object to_python(Batch batch, std::optional<int> gpu) {
  return nb::cast(
      HeldBatch(std::move(batch), gpu ? DeviceCode(nb::device::cuda::value, *gpu) : kHost));
}

nb::object copy_to_numpy(const Column& column) {
  if (column.record(0).empty() && column.record_shape(0).empty()) return nb::none();
  return wrap<nb::numpy>({column.record(0).data(), column.type(), column.record_shape(0)}, {});
}

}  // namespace forebay::python
