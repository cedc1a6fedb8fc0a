#include "io/remote/hub_name.hpp"

#include <fmt/core.h>

#include <fstream>

#include "base/posix.hpp"
#include "base/text.hpp"
#include "forebay/error.hpp"
#include "io/remote/encoding.hpp"
#include "io/remote/parsing.hpp"

namespace forebay::remote {
namespace {

std::string setting_or(const char* variable, const std::string& unset) {
  const std::string value = first_env_variable({variable});
  return value.empty() ? unset : value;
}

bool is_switched_on(const char* variable) {
  return is_one_of(lower_case(setting_or(variable, "")), {"1", "on", "yes", "true"});
}

std::string hub_home() {
  return with_home(
      setting_or("HF_HOME", setting_or("XDG_CACHE_HOME", "~/.cache") + "/huggingface"));
}

}  // namespace

HubName::HubName(std::string_view url) {
  constexpr std::string_view kStart = "hf://datasets/";
  std::string_view rest = url.starts_with(kStart) ? url.substr(kStart.size()) : "";
  const std::string_view owner = take_until(rest, '/');
  const std::size_t end = std::min(rest.find_first_of("@/"), rest.size());
  repository = fmt::format("{}/{}", owner, rest.substr(0, end));
  if (owner.empty() || end == 0 || repository.find_first_of("*?[{") != std::string::npos) {
    throw OptionError(fmt::format(
        "{}: it names no dataset on the Hub; write it like hf://datasets/owner/name/data/train-*",
        printable(url)));
  }
  rest.remove_prefix(end);
  if (rest.starts_with('@')) {
    rest.remove_prefix(1);
    // Only these may have bare slashes.
    const bool is_special = rest.starts_with("refs/convert/") || rest.starts_with("refs/pr/");
    revision = percent_decoded(std::string(take_until(rest, '/')));
    for (int more = is_special ? 2 : 0; more > 0; --more)
      revision.append("/").append(take_until(rest, '/'));
  }
  path = trimmed(rest, "/");
}

bool is_hub_offline() { return is_switched_on("HF_HUB_OFFLINE"); }

std::string hub_cache_of(const HubName& name) {
  std::string folder = name.repository;
  folder.replace(folder.find('/'), 1, "--");
  return with_home(setting_or("HF_HUB_CACHE", hub_home() + "/hub")) + "/datasets--" + folder;
}

std::string hub_endpoint() {
  return std::string(trimmed(setting_or("HF_ENDPOINT", "https://huggingface.co"), "/"));
}

std::string hub_token() {
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  std::string saved;
  std::ifstream(with_home(setting_or("HF_TOKEN_PATH", hub_home() + "/token"))) >> saved;
  std::string token = setting_or("HF_TOKEN", saved);
  // Nothing in it may start another header.
  std::erase_if(token, [](char letter) { return letter <= ' '; });
  return token;
}

}  // namespace forebay::remote
