#include "cuda/tune/choices.h"

#include <algorithm>
#include <cctype>
#include <sstream>

#include "base/log.h"
#include "base/text.h"
#include "groth16/proving_key.h"

namespace filprove::cuda {
namespace {

constexpr uint64_t kMaxFileBytes = 1 << 16;

std::string file_text(const TuningScope& scope, const Choices& choices) {
  const std::string text = concat("filprove tuning 1\ncard ", scope.card, "\ndriver ", scope.driver,
                                  "\nbuild ", scope.build, "\n", choices_text(choices), "\n");
  const std::vector<uint8_t> bytes(text.begin(), text.end());
  return text + groth16::key_digest(bytes) + "\n";
}

Choices assignments_in(const std::string& text) {
  Choices choices;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) continue;
    if (const auto value = whole_number<int64_t>(std::string_view(word).substr(equals + 1))) {
      choices[word.substr(0, equals)] = *value;
    }
  }
  return choices;
}

}  // namespace

std::string choices_text(const Choices& choices) {
  std::string text;
  for (const auto& [name, value] : choices)
    text += concat(text.empty() ? "" : " ", name, "=", value);
  return text;
}

std::filesystem::path tuning_path(const std::filesystem::path& folder, const TuningScope& scope) {
  std::string name = scope.card;
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  return folder / (name + ".txt");
}

Choices load_choices(const std::filesystem::path& folder, const TuningScope& scope) {
  const std::filesystem::path path = tuning_path(folder, scope);
  std::error_code ignored;
  if (!is_regular_file(path, ignored)) return {};
  try {
    const std::string text = file_size(path, ignored) <= kMaxFileBytes ? read_file(path) : "";
    Choices choices = assignments_in(text);
    if (text == file_text(scope, choices)) return choices;
    log_info("a tuning file is ignored: it is damaged, or for another driver or build",
             {{"file", path.string()}});
  } catch (const Error& error) {
    log_warn("a tuning file is ignored", {{"reason", error.what()}});
  }
  return {};
}

void store_choices(const std::filesystem::path& folder, const TuningScope& scope,
                   const Choices& choices) {
  std::error_code left_to_the_write;
  create_directories(folder, left_to_the_write);
  write_file(tuning_path(folder, scope), file_text(scope, choices));
}

}  // namespace filprove::cuda
