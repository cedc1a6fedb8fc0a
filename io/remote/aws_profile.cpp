#include "io/remote/aws_profile.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>

#include "base/encoding.hpp"
#include "base/posix.hpp"
#include "base/units.hpp"
#include "forebay/error.hpp"
#include "io/remote/parsing.hpp"

namespace forebay::remote {
namespace {

// INI libraries drop the indentation that AWS nests settings by.
using IniSection = std::map<std::string, std::string>;
using IniSections = std::map<std::string, IniSection>;

// Empty if there is no such file.
std::string read_profile_file(const std::string& path) {
  const UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return "";
  std::string text;
  std::array<char, kPageBytes> page{};
  for (ssize_t count = 0; file && (count = ::read(file.get(), page.data(), page.size())) >= 0;) {
    if (count == 0) return text;
    text.append(page.data(), count);
  }
  throw OptionError(
      fmt::format("{}: cannot read it: {}; check its permissions", path, errno_text()));
}

std::string_view without_comment(std::string_view line) {
  for (std::size_t at = 0; (at = line.find_first_of("#;", at)) != std::string_view::npos; ++at) {
    if (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t') return line.substr(0, at);
  }
  return line;
}

IniSections read_ini(const std::string& path) {
  const std::string content = read_profile_file(path);
  std::string_view text = content;
  if (text.starts_with(kUtf8Bom)) text.remove_prefix(kUtf8Bom.size());
  IniSections sections;
  IniSection* section = nullptr;
  std::string parent;  // "s3." while reading the settings indented under "s3 =".
  std::size_t parent_indent = 0;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view whole = without_comment(take_until(text, '\n'));
    const std::size_t indent = whole.find_first_not_of(" \t");
    std::string_view line = trimmed(whole);
    if (line.empty()) continue;
    if (line.starts_with('[') && line.find(']') != std::string_view::npos) {
      std::string_view title = trimmed(take_until(line, ']').substr(1));
      std::string name(take_until(title, ' '));
      if (!title.empty()) name.append(" ").append(trimmed(title, " \t\"'"));
      section = &sections[name];
      parent.clear();
      continue;
    }
    const std::size_t equals = line.find_first_of("=:");
    if (section == nullptr || equals == std::string_view::npos) {
      // The line is not shown, as it may be a key.
      throw OptionError(fmt::format(
          "{}: line {} is not a [section], or a `name = value` in one; mend it, and save as UTF-8",
          path, number));
    }
    const std::string name = lower_case(trimmed(line.substr(0, equals)));
    const std::string_view value = trimmed(line.substr(equals + 1));
    if (indent <= parent_indent) parent.clear();
    (*section)[parent + name] = value;
    if (parent.empty() && value.empty()) {
      parent = name + '.';
      parent_indent = indent;
    }
  }
  return sections;
}

}  // namespace

AwsProfile::Location AwsProfile::Location::from_environment() {
  const auto path_in = [](const char* variable, const char* otherwise) {
    const std::string path = first_env_variable({variable});
    return with_home(path.empty() ? otherwise : path);
  };
  const std::string name = first_env_variable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
  return {name.empty() ? "default" : name, path_in("AWS_CONFIG_FILE", "~/.aws/config"),
          path_in("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")};
}

AwsProfile::AwsProfile(Location location) : location_(std::move(location)) {
  const auto& [name, config_path, keys_path] = location_;
  IniSections config = read_ini(config_path);
  IniSections credentials = read_ini(keys_path);
  if (name != "default" && !credentials.contains(name) && !config.contains("profile " + name)) {
    throw OptionError(fmt::format("there is no AWS profile {} in {} or {}; check AWS_PROFILE",
                                  quote(name), keys_path, config_path));
  }
  settings_ = credentials[name];
  has_saved_keys_ = settings_.contains("aws_access_key_id");
  // A token in the config file must not be paired with a key from the credentials file.
  if (has_saved_keys_) settings_.try_emplace("aws_session_token");
  settings_.merge(config["profile " + name]);
  if (name == "default") settings_.merge(config["default"]);
  settings_.merge(config["services " + get("services")]);
}

std::string AwsProfile::get(const std::string& name) const {
  const auto found = settings_.find(name);
  return found == settings_.end() ? "" : found->second;
}

}  // namespace forebay::remote
