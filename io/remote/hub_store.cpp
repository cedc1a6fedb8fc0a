#include <fmt/core.h>

#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.hpp"
#include "io/remote/encoding.hpp"
#include "io/remote/hub_name.hpp"
#include "io/remote/object_source.hpp"

namespace forebay::remote {
namespace {

// A Get's path is a file's hf:// name, or else a whole URL of the API.
class HubService final : public Service {
 public:
  // Files are read at `commit`. With none, only the API can be asked.
  explicit HubService(std::string commit) : commit_(std::move(commit)) {}

  [[nodiscard]] std::string url_of(const Get& get) const override {
    if (!get.path.starts_with("hf://"))
      return get.path + (get.query.empty() ? "" : '?' + get.query);
    const HubName name(get.path);
    return fmt::format("{}/datasets/{}/resolve/{}/{}", endpoint_,
                       percent_encoded(name.repository, "/"), commit_,
                       percent_encoded(name.path, "/"));
  }

  [[nodiscard]] std::vector<std::string> credentials_for(const std::string& /*url*/) override {
    if (token_.empty()) return {};
    return {"Authorization: Bearer " + token_};
  }

  [[nodiscard]] std::string remedy_for(const Reply& reply) const override {
    if (reply.status == 403) return "if the dataset is gated, accept its terms on the Hub";
    return fmt::format("check its name and revision; if it is private or gated, {}",
                       token_.empty() ? "set HF_TOKEN, or run `hf auth login`"
                                      : "check that your token may read it");
  }

 private:
  std::string commit_;
  std::string endpoint_ = hub_endpoint();
  std::string token_ = hub_token();
};

std::shared_ptr<HttpClient> hub_client(const std::string& commit, Notes& notes) {
  return std::make_shared<HttpClient>(without_secrets(hub_endpoint()),
                                      std::make_unique<HubService>(commit),
                                      HttpSettings::from_environment(), notes);
}

[[noreturn]] void is_no_hub(const std::string& name) {
  throw DataError(fmt::format("{}: the server does not answer as the Hub does; check HF_ENDPOINT",
                              printable(name)));
}

// One repository at one commit, whatever becomes of its branch during the run.
class HubStore final : public Store {
 public:
  HubStore(const std::string& url, Notes& notes)
      : name_(url),
        api_(fmt::format("{}/api/datasets/{}", hub_endpoint(),
                         percent_encoded(name_.repository, "/"))),
        commit_(find_commit(url, *hub_client("", notes))),
        server_{hub_client(commit_, notes), "the Hub's HTTP", without_secrets(hub_endpoint()),
                notes, /*is_immutable=*/true} {
    notes.note(fmt::format("{} is read at the commit {}", name_.repository, commit_));
  }

  [[nodiscard]] std::vector<std::optional<Entry>> find(
      std::span<const std::string> paths) const override {
    std::vector<std::optional<Entry>> entries;
    for (const std::string& url : paths) {
      const HubName name(url);
      std::optional<Entry>& found = entries.emplace_back();
      if (name.repository != name_.repository || name.revision != name_.revision) continue;
      if (name.path.empty()) found = {"", true};
      if (name.path.empty() || name.path.find_first_of("*{") != std::string::npos) continue;
      const auto [folder, base] = split(name.path);
      const std::vector<Entry>& siblings = entries_in(folder, /*recursive=*/false);
      if (const auto entry = std::ranges::find(siblings, base, &Entry::name);
          entry != siblings.end())
        found = *entry;
    }
    return entries;
  }

  [[nodiscard]] std::vector<std::vector<Entry>> list(
      std::span<const std::string> folders) const override {
    std::vector<std::vector<Entry>> listed;
    // The Hub allows few calls, so one lists all that lies below.
    for (const std::string& url : folders)
      listed.push_back(entries_in(HubName(url).path, /*recursive=*/true));
    return listed;
  }

  // A file that no commit has changed stays cached.
  [[nodiscard]] std::string canonical(const std::string& path) const override {
    return server_.identity + '\0' + join_path(name_.repository, HubName(path).path);
  }

  [[nodiscard]] std::unique_ptr<Source> open(
      const std::string& root, std::shared_ptr<const Listing> listing) const override {
    return open_objects(server_, root, std::move(listing));
  }

 private:
  static std::pair<std::string, std::string> split(const std::string& path) {
    const std::size_t start = path.rfind('/') + 1;
    return {path.substr(0, left_after(start, 1)), path.substr(start)};
  }

  [[nodiscard]] std::string find_commit(const std::string& url, HttpClient& client) const try {
    const Reply reply =
        client.get_all({{api_ + "/revision/" + percent_encoded(name_.revision), "expand=sha"}})
            .front();
    if (!reply.is_success()) throw_failure(url, "open it", reply);
    return percent_encoded(nlohmann::json::parse(reply.body).at("sha").get<std::string>());
  } catch (const nlohmann::json::exception&) {
    is_no_hub(url);
  }

  // Empty if there is no such folder.
  const std::vector<Entry>& entries_in(const std::string& folder, bool recursive) const {
    const std::lock_guard lock(mutex_);
    if (const auto known = folders_.find(folder); known != folders_.end()) return known->second;
    const std::string name = join_path("hf://datasets/" + name_.repository, folder);
    std::map<std::string, std::vector<Entry>> found{{folder, {}}};
    std::string url =
        fmt::format("{}/tree/{}{}{}?recursive={}", api_, commit_, folder.empty() ? "" : "/",
                    percent_encoded(folder, "/"), recursive);
    for (std::set<std::string> asked; !url.empty();) {
      // The token goes with it, so it must not lead elsewhere.
      if (!url.starts_with(hub_endpoint() + '/') || !asked.insert(url).second) is_no_hub(name);
      const Reply reply = server_.client->get_all({{url}}).front();
      if (reply.status == 404 && asked.size() == 1) break;
      if (!reply.is_success()) throw_failure(name, "list it", reply);
      add_page(reply.body, name, found);
      url = reply.next_page;
    }
    folders_.merge(found);
    return folders_[folder];
  }

  static void add_page(const std::string& page, const std::string& name,
                       std::map<std::string, std::vector<Entry>>& folders) try {
    for (const nlohmann::json& item : nlohmann::json::parse(page)) {
      auto [folder, base] = split(item.at("path").get<std::string>());
      Entry& entry =
          folders[folder].emplace_back(Entry{std::move(base), item.at("type") == "directory"});
      if (!entry.is_folder)
        entry.stamp = FileStamp::of_object(item.at("size").get<std::uint64_t>(),
                                           item.at("oid").get<std::string>());
    }
  } catch (const nlohmann::json::exception&) {
    is_no_hub(name);
  }

  HubName name_;
  std::string api_;
  std::string commit_;
  ObjectServer server_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::vector<Entry>> folders_;  // Those that have been listed.
};

}  // namespace

std::shared_ptr<const Store> open_hub_store(const std::string& url, Notes& notes) {
  return std::make_shared<HubStore>(url, notes);
}

}  // namespace forebay::remote
