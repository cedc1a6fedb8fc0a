#include "runtime/parts.hpp"

#include "base/option_table.hpp"

namespace forebay {

Parts choose_parts(const Options& options, std::shared_ptr<Notes> notes) {
  validate(options);
  IoSetup io = choose_io(options.io, *notes);
  io.use_page_cache = options.strategy == Strategy::automatic;
  return {.notes = std::move(notes),
          .io = std::move(io),
          .map_tier = map_tier,
          .open_gpu = [number = gpu_number(options.device)] {
            return number ? open_cuda(*number) : nullptr;
          }};
}

}  // namespace forebay
