// forebay._native. The Python beside it gives it the names and manners that users see.

#include <fcntl.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/options/table.hpp"
#include "base/url.hpp"
#include "formats/computed/computed.hpp"
#include "formats/fields/label.hpp"
#include "frontends/python/arrays.hpp"
#include "frontends/python/facts.hpp"
#include "frontends/python/guarded.hpp"
#include "runtime/engine.hpp"
#include "runtime/image/reader.hpp"
#include "runtime/job/open_dataset.hpp"
#include "runtime/random_access.hpp"
#include "runtime/ranks/ranks.hpp"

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

// The others say how to read files, and FOREBAY_* may set those for another loader's sake.
Options options_for_computed(const Settings& settings) {
  constexpr auto kNames = std::to_array<std::string_view>({"batch-size",
                                                           "order",
                                                           "seed",
                                                           "repeat",
                                                           "drop-last",
                                                           "block-size",
                                                           "sub-dataset-size",
                                                           "run-blocks",
                                                           "rare-size",
                                                           "class-weights",
                                                           "rank",
                                                           "world-size",
                                                           "lanes",
                                                           "cache",
                                                           "cache-size",
                                                           "cache-key",
                                                           "dram",
                                                           "tier",
                                                           "strategy",
                                                           "device",
                                                           "threads",
                                                           "on-error"});
  Options options;
  for (const std::string_view name : kNames) {
    const char* const value = std::getenv(variable_name(name).c_str());
    if (value != nullptr && *value != '\0') options.set(name, value);
  }
  for (const auto& [name, value] : settings) {
    if (std::ranges::count(kNames, name) == 0) {
      throw OptionError(name +
                        ": it is for datasets that Forebay reads itself; do that in your Dataset, "
                        "or in `transform`");
    }
    options.set(name, from_bytes(value));
  }
  return options;
}

std::vector<std::string> option_names_in(const Settings& settings) {
  std::vector<std::string> names;
  for (const auto& [name, value] : settings) names.push_back(name);
  return names;
}

// The rank and the world size: as `settings` state them, or else as the launcher does.
std::pair<std::uint32_t, std::uint32_t> find_ranks(const Settings& settings) {
  const Options stated = options_from(settings);
  const Options ranked = with_ranks({.rank = stated.rank, .world_size = stated.world_size});
  return {ranked.rank.value_or(0), ranked.world_size.value_or(1)};
}

std::pair<std::uint32_t, std::uint32_t> jpeg_size(const nb::bytes& file) {
  const auto [width, height] = open_jpeg(as_bytes({file.c_str(), file.size()}))->size();
  return {width, height};
}

// A region's RGBX pixels, and the bytes from one row to the next. Damage raises RuntimeError.
std::pair<nb::bytes, std::size_t> jpeg_rows(const nb::bytes& file, std::uint32_t left,
                                            std::uint32_t top, std::uint32_t right,
                                            std::uint32_t bottom) {
  thread_local Picture picture;
  read_jpeg_region(as_bytes({file.c_str(), file.size()}), {left, top, right, bottom}, picture);
  const std::uint8_t* const first = picture.at(left, top);
  return {nb::bytes(first, picture.at(right, bottom - 1) - first), picture.row_bytes()};
}

class NativeLoader : public Guarded<Engine> {
 public:
  NativeLoader(const nb::bytes& path, const Settings& settings,
               const std::optional<std::string>& state, nb::handle show)
      : NativeLoader(opener_for(from_bytes(path)), options_from(settings), settings, state, show) {}

  // -1 is the CPU.
  void deliver_to(int gpu) const {
    run_interruptibly([gpu](Engine& engine) {
      engine.deliver_to(gpu < 0 ? nullptr : engine.job().context.gpus->open(gpu));
    });
  }

  [[nodiscard]] std::uint64_t start_epoch(std::uint64_t epoch, std::uint64_t batch) const {
    return compute_interruptibly([=](Engine& engine) { return engine.start_at({epoch, batch}); });
  }

  // None ends the epoch.
  [[nodiscard]] nb::object next(std::uint64_t ticket) const {
    std::optional<Batch> batch;
    std::optional<int> gpu;
    for (bool has_come = false; !has_come;) {
      // First, since a warning may be raised as an error, which would lose a batch already taken.
      deliver_notes();
      {
        const Turn engine = take_turn();
        without_gil([&] { has_come = engine->try_next(ticket, kBetweenSignalChecks, batch); });
        if (engine->gpu() != nullptr) gpu = engine->gpu()->number();
      }
      // With the turn given up, since a handler may ask for the state.
      if (!has_come && PyErr_CheckSignals() != 0) throw nb::python_error();
    }
    if (!batch) deliver_notes();
    return batch ? to_python(std::move(*batch), gpu) : nb::none();
  }

  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> position() const {
    const ResumePoint point = take_turn()->resume_point();
    return {point.epoch, point.batch};
  }

  // For each of a batch's first `count` draws, a number that is unique across all ranks.
  [[nodiscard]] std::vector<std::uint64_t> draw_numbers(std::uint64_t batch,
                                                        std::uint64_t count) const {
    const Lanes lanes = take_turn()->job().order.lanes();
    std::vector<std::uint64_t> numbers(count);
    for (std::uint64_t i = 0; i < count; ++i) numbers[i] = lanes.global_number(batch, i);
    return numbers;
  }

  [[nodiscard]] std::vector<std::uint64_t> last_ids_of(std::uint32_t rank,
                                                       std::uint64_t epoch) const {
    return compute_interruptibly([=](const Engine& engine) {
      const Job& job = engine.job();
      const Rank other{rank, job.context.options.world_size.value_or(1)};
      return job.order.last_ids_of({job.dataset.index().records(), job.spec, other}, epoch);
    });
  }

  // In a subset, a record's id differs from its index.
  [[nodiscard]] std::uint64_t public_id(std::uint64_t index) const {
    const Turn engine = take_turn();
    const Dataset& dataset = engine->job().dataset;
    if (index >= dataset.index().records()) throw nb::index_error();
    return dataset.format().public_id(RecordId{index});
  }

  [[nodiscard]] std::string state() const {
    return compute_interruptibly([](const Engine& engine) { return engine.state(); });
  }

  [[nodiscard]] nb::dict stats() const {
    nb::dict figures;
    put_figures(take_turn()->stats(), figures);
    return figures;
  }

  [[nodiscard]] std::string bottleneck(double seconds, double stall_seconds,
                                       double transform_seconds) const {
    return compute_interruptibly([=](const Engine& engine) {
      const EpochStats stats = engine.stats();
      return engine.bottleneck({seconds, stall_seconds, stats.source_seconds,
                                static_cast<double>(stats.disk_bytes), transform_seconds});
    });
  }

 protected:
  NativeLoader(const FormatOpener& open, const Options& options, const Settings& settings,
               const std::optional<std::string>& state, nb::handle show)
      : Guarded(show, [open, options, named = option_names_in(settings), state](const auto& notes) {
          const auto resumed = state ? std::optional(ResumeState(*state)) : std::nullopt;
          const Options applied = resumed ? resumed->applied_to(options, named) : options;
          return std::make_unique<Engine>(open, applied, choose_platform(applied, notes),
                                          Schedule::kEndless, resumed);
        }) {}
};

// A loader of what worker processes compute.
class ComputedLoader : public NativeLoader {
 public:
  // Each worker's socket, which is duplicated, and its process id.
  using Processes = std::vector<std::pair<int, pid_t>>;

  ComputedLoader(const std::string& name, std::uint64_t records, const std::string& run,
                 const Processes& processes, const Settings& settings,
                 const std::optional<std::string>& state, nb::handle show)
      : ComputedLoader({name, records, run}, connect(name, processes, settings), settings, state,
                       show) {}

  // The records, bytes and seconds of all that the workers have computed.
  [[nodiscard]] nb::tuple totals() const {
    const Turn engine = take_turn();
    const auto [records, bytes, seconds] = std::shared_ptr(workers_)->totals();
    return nb::make_tuple(records, bytes, seconds);
  }

  // A record's two parts, computed now.
  [[nodiscard]] nb::tuple read(std::uint64_t index) const {
    const auto [bulk, rest] = compute_interruptibly([index](const Engine& engine) {
      const Dataset& dataset = engine.job().dataset;
      const Extent extent = dataset.index().extent(RecordId{index % dataset.index().records()});
      const std::vector<std::byte> record = dataset.format().open_records(0)->copy(extent);
      FieldCatcher second(1);
      FieldCatcher first(0, &second);
      try {
        dataset.decoder().decode({record, extent.offset}, first);
      } catch (const BadRecord& bad) {
        fail_on_bad_record(dataset.format(), index, extent.offset, bad.what());
      }
      return std::pair(std::string(as_text(first.value())), std::string(as_text(second.value())));
    });
    return nb::make_tuple(nb::bytes(bulk.data(), bulk.size()), nb::bytes(rest.data(), rest.size()));
  }

 private:
  static std::shared_ptr<computed::Workers> connect(const std::string& name,
                                                    const Processes& processes,
                                                    const Settings& settings) {
    std::vector<computed::Workers::Process> own;
    for (const auto& [socket, pid] : processes) {
      own.push_back({UniqueFd(::fcntl(socket, F_DUPFD_CLOEXEC, 0)), pid});
      if (!own.back().socket) throw Error("cannot connect to a worker: " + errno_text());
    }
    return std::make_shared<computed::Workers>(name, std::move(own),
                                               options_for_computed(settings).on_error);
  }

  ComputedLoader(const computed::Description& description,
                 const std::shared_ptr<computed::Workers>& workers, const Settings& settings,
                 const std::optional<std::string>& state, nb::handle show)
      : NativeLoader(
            [description, workers](const Context& context) {
              return computed::open(description, workers, context.options, *context.notes);
            },
            options_for_computed(settings), settings, state, show),
        workers_(workers) {}

  std::weak_ptr<computed::Workers> workers_;  // The engine owns them.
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
  NativeDataset(const nb::bytes& path, const Settings& settings, nb::handle show)
      : Guarded(show, [name = from_bytes(path), options = options_from(settings),
                       seals = shared_seals()](const auto& notes) {
          Platform platform = choose_platform(options, notes);
          platform.checked_seals = seals;
          return std::make_unique<RandomAccess>(opener_for(name), options, platform);
        }) {}

  [[nodiscard]] nb::list read(std::uint64_t number, std::uint64_t epoch,
                              const std::vector<std::size_t>& fields) const {
    const RecordId id{number};
    if (id >= take_turn()->job().dataset.index().records()) throw nb::index_error();
    if (const bool is_ready = take_turn()->is_in_memory(id); !is_ready)
      run_interruptibly([id](RandomAccess& records) { records.fetch(id); });
    nb::list values;
    {
      const Turn records = take_turn();
      const StagedBatch* record = nullptr;
      without_gil([&] { record = &records->read(id, epoch); });
      for (const std::size_t field : fields)
        values.append(copy_to_numpy(record->columns()[field % record->columns().size()]));
    }
    deliver_notes();
    return values;
  }
};

template <class Native>
nb::class_<Native> bind_guarded(nb::module_& module, const char* name) {
  return nb::class_<Native>(module, name, nb::is_weak_referenceable())
      .def("describe", [](const Native& self) { return describe(self.take_turn()->job()); })
      .def("kinds",
           [](const Native& self) {
             return names_of(self.compute_interruptibly([](const auto& thing) {
               const Job& job = thing.job();
               return field_kinds(job.dataset, job.batches, job.context.options);
             }));
           })
      .def(
          "notes",
          [](const Native& self) { return to_texts(self.take_turn()->job().context.notes->all()); })
      .def("is_inherited", [](const Native& self) { return self.is_inherited(); })
      .def("close", [](Native& self) {
        self.close();
        self.deliver_notes();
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
  } catch (const RankError& error) {
    raise("RankError", error);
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
  module.attr("option_names") = to_texts(option_table(), &OptionSpec::name);

  module.def("without_secrets",
             [](const nb::bytes& name) { return to_text(without_secrets(from_bytes(name))); });
  // conda's Python has no os.memfd_create.
  module.def("memory_file",
             [] { return ::fcntl(memory_file("forebay", 0).get(), F_DUPFD_CLOEXEC, 0); });
  module.def("jpeg_size", jpeg_size);
  module.def("jpeg_rows", jpeg_rows);
  module.def("find_ranks", find_ranks);
  module.def("local_rank", [](std::uint32_t rank, std::uint32_t world_size) {
    return own_local_rank({.rank = rank, .world_size = world_size});
  });

  bind_arrays(module);
  bind_guarded<NativeLoader>(module, "Loader")
      .def(nb::init<const nb::bytes&, const Settings&, const std::optional<std::string>&,
                    nb::handle>(),
           nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("deliver_to", &NativeLoader::deliver_to)
      .def("leave_jpegs_encoded",
           [](const NativeLoader& self) { self.take_turn()->leave_jpegs_encoded(); })
      .def(
          "image_threads",
          [](const NativeLoader& self) { return self.take_turn()->plan().placement.image_threads; })
      .def("start_epoch", &NativeLoader::start_epoch)
      .def("next", &NativeLoader::next)
      .def("position", &NativeLoader::position)
      .def("draw_numbers", &NativeLoader::draw_numbers)
      .def("last_ids_of", &NativeLoader::last_ids_of)
      .def("public_id", &NativeLoader::public_id)
      .def("state", &NativeLoader::state)
      .def("stats", &NativeLoader::stats)
      .def("bottleneck", &NativeLoader::bottleneck);
  nb::class_<ComputedLoader, NativeLoader>(module, "ComputedLoader")
      .def(nb::init<const std::string&, std::uint64_t, const std::string&,
                    const ComputedLoader::Processes&, const Settings&,
                    const std::optional<std::string>&, nb::handle>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("totals", &ComputedLoader::totals)
      .def("read", &ComputedLoader::read);
  bind_guarded<NativeDataset>(module, "Dataset")
      .def(nb::init<const nb::bytes&, const Settings&, nb::handle>())
      .def("fingerprint",
           [](const NativeDataset& self) { return self.take_turn()->job().dataset.fingerprint(); })
      .def("read", &NativeDataset::read);
}

}  // namespace
}  // namespace forebay::python

// NOLINTNEXTLINE
NB_MODULE(_native, module) { forebay::python::bind(module); }
