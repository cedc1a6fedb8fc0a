// forebay._native. The Python beside it gives it the names and manners that users see.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/option_table.hpp"
#include "base/url.hpp"
#include "formats/field_choice.hpp"
#include "frontends/python/arrays.hpp"
#include "frontends/python/guarded.hpp"
#include "runtime/engine.hpp"
#include "runtime/open_dataset.hpp"
#include "runtime/random_access.hpp"

namespace forebay::python {
namespace {

namespace nb = nanobind;

// Paths and values are bytes, since a file's name need not be UTF-8.
using Settings = std::vector<std::pair<std::string, nb::bytes>>;

std::string from_bytes(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

Options options_from(const Settings& settings) {
  Options options = Options::from_environment();
  for (const auto& [name, value] : settings) options.set(name, from_bytes(value));
  return options;
}

std::vector<std::string> option_names_in(const Settings& settings) {
  std::vector<std::string> names;
  for (const auto& [name, value] : settings) names.push_back(name);
  return names;
}

nb::dict describe(const Job& job) {
  const Dataset& dataset = job.dataset();
  const std::span<const FieldSpec> fields = dataset.decoder().fields();
  const ImageTransform* const images = job.image_transform();
  nb::list names;
  for (const FieldSpec& field : fields) names.append(to_text(field.name));
  nb::list classes;
  for (const std::string& name : dataset.class_names()) classes.append(to_text(name));
  nb::dict facts;
  facts["classes"] = classes;
  facts["draws"] = job.epoch_shape().draws;
  facts["records"] = dataset.index().records();
  facts["batches"] = job.epoch_shape().batches;
  facts["batch_size"] = job.options().batch_size;
  facts["fields"] = names;
  const std::string& label = dataset.survey().label;
  facts["label"] = to_text(find_field(fields, label) ? label : "");
  facts["name"] = to_text(find_field(dataset.parser().fields(), kNameField) ? "" : kNameField);
  facts["image"] = to_text(images != nullptr ? fields[images->field()].name : "");
  facts["is_random"] = job.options().flip || job.options().crop == Crop::random;
  facts["rank"] = job.options().rank;
  facts["world_size"] = job.options().world_size;
  return facts;
}

nb::list notes_of(const Job& job) {
  nb::list notes;
  for (const std::string& note : job.notes().all()) notes.append(to_text(note));
  return notes;
}

class NativeLoader : public Guarded<Engine> {
 public:
  NativeLoader(const nb::bytes& path, const Settings& settings,
               const std::optional<std::string>& state)
      : Guarded([name = from_bytes(path), options = options_from(settings),
                 named = option_names_in(settings), state](const auto& notes) {
          const auto resumed = state ? std::optional(ResumeState(*state)) : std::nullopt;
          const Options applied = resumed ? resumed->applied_to(options, named) : options;
          return std::make_unique<Engine>(name, applied, choose_parts(applied, notes),
                                          Schedule::kEndless, resumed);
        }),
        gpu_(gpu_number(take_turn()->job().options().device)) {}

  [[nodiscard]] std::uint64_t start_epoch(std::uint64_t number) const {
    const auto ticket = std::make_shared<std::uint64_t>();
    slowly([number, ticket](Engine& engine) { *ticket = engine.start_epoch(number); });
    return *ticket;
  }

  // None ends the epoch.
  [[nodiscard]] nb::object next(std::uint64_t ticket) const {
    std::optional<Batch> batch;
    for (bool has_come = false; !has_come;) {
      // Before the batch is taken, which a warning that is raised would lose.
      tell();
      {
        const Turn engine = take_turn();
        without_gil([&] { has_come = engine->try_next(ticket, kBetweenSignalChecks, batch); });
      }
      // With the turn given up, since a handler may ask for the state.
      if (!has_come && PyErr_CheckSignals() != 0) throw nb::python_error();
    }
    if (!batch) tell();
    return batch ? to_python(std::move(*batch), gpu_) : nb::none();
  }

  [[nodiscard]] std::string state() const {
    const auto json = std::make_shared<std::string>();
    slowly([json](const Engine& engine) { *json = engine.state(); });
    return *json;
  }

  [[nodiscard]] nb::dict stats() const {
    const EpochStats stats = take_turn()->stats();
    nb::dict figures;
    figures["records"] = stats.records;
    figures["bytes"] = stats.bytes;
    figures["skipped"] = stats.skipped;
    figures["seconds"] = stats.seconds;
    figures["stall_seconds"] = stats.stall_seconds;
    figures["source_seconds"] = stats.source_seconds;
    figures["single_reads"] = stats.single_reads;
    figures["disk_bytes"] = stats.disk_bytes;
    figures["hit_bytes"] = stats.hit_bytes;
    figures["cache_read_bytes"] = stats.cache_read_bytes;
    figures["cache_written_bytes"] = stats.cache_written_bytes;
    return figures;
  }

 private:
  std::optional<int> gpu_;
};

// Forked workers tell each other here which blocks they have checked.
std::span<std::atomic<std::uint64_t>> shared_seals() {
  constexpr std::size_t kSeals = 1U << 18U;
  static const auto* const memory =
      new Mapping(Mapping::of_file(memory_file("forebay", kSeals * sizeof(std::uint64_t)).get(),
                                   kSeals * sizeof(std::uint64_t)));
  return {reinterpret_cast<std::atomic<std::uint64_t>*>(memory->data()), kSeals};
}

class NativeDataset : public Guarded<RandomAccess> {
 public:
  NativeDataset(const nb::bytes& path, const Settings& settings)
      : Guarded([name = from_bytes(path), options = options_from(settings),
                 seals = shared_seals()](const auto& notes) {
          Parts parts = choose_parts(options, notes);
          parts.checked_seals = seals;
          return std::make_unique<RandomAccess>(opening_of(name), options, parts);
        }) {}

  [[nodiscard]] nb::list read(std::uint64_t id, std::uint64_t epoch,
                              const std::vector<std::size_t>& fields) const {
    if (id >= take_turn()->job().dataset().index().records()) throw nb::index_error();
    if (const bool is_at_hand = take_turn()->is_at_hand(id); !is_at_hand)
      slowly([id](RandomAccess& records) { records.fetch(id); });
    nb::list values;
    {
      const Turn records = take_turn();
      const StagedBatch* record = nullptr;
      without_gil([&] { record = &records->read(id, epoch); });
      for (const std::size_t field : fields)
        values.append(copy_to_numpy(record->columns()[field % record->columns().size()]));
    }
    tell();
    return values;
  }
};

template <class Native>
nb::class_<Native> bind_guarded(nb::module_& module, const char* name) {
  return nb::class_<Native>(module, name, nb::is_weak_referenceable())
      .def("describe", [](const Native& self) { return describe(self.take_turn()->job()); })
      .def("notes", [](const Native& self) { return notes_of(self.take_turn()->job()); })
      .def("is_inherited", [](const Native& self) { return self.is_inherited(); })
      .def("close", [](Native& self) {
        self.close();
        self.tell();
      });
}

// The classes are Python's, in _errors.py.
void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](const char* kind, const Error& error) {
    PyErr_SetObject(nb::object(nb::module_::import_("forebay._errors").attr(kind)).ptr(),
                    to_text(error.what()).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const OptionError& error) {
    raise("OptionError", error);
  } catch (const DataError& error) {
    raise("DataError", error);
  } catch (const DeviceError& error) {
    raise("DeviceError", error);
  } catch (const Error& error) {
    raise("Error", error);
  }
}

void bind(nb::module_& module) {
  // Daemon threads, and whatever a forked worker inherits, are never destroyed.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_in_python);
  module.attr("version") = FOREBAY_VERSION;
  module.attr("option_names") = [] {
    nb::list names;
    for (const OptionSpec& option : option_table()) names.append(to_text(option.name));
    return names;
  }();

  module.def("without_secrets",
             [](const nb::bytes& name) { return to_text(without_secrets(from_bytes(name))); });

  bind_arrays(module);
  bind_guarded<NativeLoader>(module, "Loader")
      .def(nb::init<const nb::bytes&, const Settings&, const std::optional<std::string>&>(),
           nb::arg(), nb::arg(), nb::arg().none())
      .def("start_epoch", &NativeLoader::start_epoch)
      .def("next", &NativeLoader::next)
      .def("next_epoch",
           [](const NativeLoader& self) { return self.take_turn()->position().epoch; })
      .def("state", &NativeLoader::state)
      .def("stats", &NativeLoader::stats);
  bind_guarded<NativeDataset>(module, "Dataset")
      .def(nb::init<const nb::bytes&, const Settings&>())
      .def(
          "fingerprint",
          [](const NativeDataset& self) { return self.take_turn()->job().dataset().fingerprint(); })
      .def("read", &NativeDataset::read);
}

}  // namespace
}  // namespace forebay::python

// NOLINTNEXTLINE
NB_MODULE(_native, module) { forebay::python::bind(module); }
