#include "formats/detect.hpp"

#include "formats/csv/csv.hpp"
#include "formats/lmdb.hpp"
#include "io/find_files.hpp"
#include "io/local_store.hpp"
#include "io/remote/remote_store.hpp"

namespace forebay {

std::unique_ptr<Format> open_format(const std::string& name, const Opening& opening) {
  const std::shared_ptr<const Store> store =
      is_url(name) ? open_remote_store(name, opening.notes)
                   : std::make_shared<LocalStore>(opening.io, opening.notes);
  const std::string data_file = join_path(name, "data.mdb");
  const bool is_lmdb = !is_url(name) && std::filesystem::exists(data_file);
  const FileSet files = find_files(is_lmdb ? data_file : name, store, opening.notes).files;
  const std::string head = files.read(0, 0, kPageBytes);
  if (!is_lmdb && looks_like_text(head)) return open_csv(files, opening);
  return open_lmdb(files.size() == 1 ? files : files.select(std::array<std::size_t, 1>{0}), head,
                   opening.options.database);
}

}  // namespace forebay
