#include "cli/request.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string_view>

namespace ckplan::cli {
namespace {

template <class Number>
std::optional<Number> parse(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

// One name=value. The attributes that it makes point into it.
class Setting {
 public:
  explicit Setting(const std::string& text) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos) throw std::invalid_argument("'" + text + "' is not name=value");
    name_ = text.substr(0, equals);
    value_ = text.substr(equals + 1);
  }

  [[nodiscard]] const std::string& name() const { return name_; }

  ck_attribute as_attribute(const std::string& kind) {
    if (kind == "integer") return ck_int(name_.c_str(), integer());
    if (kind == "real") return ck_real(name_.c_str(), real());
    if (kind == "word") return ck_word(name_.c_str(), value_.c_str());
    list_ = list();
    return ck_list(name_.c_str(), list_.data(), list_.size());
  }

  [[nodiscard]] int64_t integer() const {
    if (value_ == "true" || value_ == "false") return value_ == "true" ? 1 : 0;
    return require(parse<int64_t>(value_), "a 64-bit integer, true or false");
  }

  [[nodiscard]] double real() const { return require(parse<double>(value_), "a real number"); }

 private:
  [[nodiscard]] std::vector<int64_t> list() const {
    std::vector<int64_t> numbers;
    for (size_t start = 0; start <= value_.size();) {
      const size_t end = std::min(value_.find(',', start), value_.size());
      numbers.push_back(require(parse<int64_t>(value_.substr(start, end - start)),
                                "integers with commas between them, such as 512,64,1"));
      start = end + 1;
    }
    return numbers;
  }

  template <class Number>
  [[nodiscard]] Number require(std::optional<Number> number, std::string_view wanted) const {
    if (number) return *number;
    throw std::invalid_argument(fmt::format("{} is '{}', but must be {}", name_, value_, wanted));
  }

  std::string name_;
  std::string value_;
  std::vector<int64_t> list_;
};

// Null where no entry has the name.
Json find_named(const Json& entries, const std::string& name) {
  const auto found =
      std::ranges::find_if(entries, [&](const Json& entry) { return entry.at("name") == name; });
  return found == entries.end() ? Json() : *found;
}

void set_scalar(Plan& plan, const Json& scalar, const Setting& setting) {
  if (scalar.at("kind") == "real") {
    plan.set_real(scalar.at("slot"), setting.real());
  } else {
    plan.set_integer(scalar.at("slot"), setting.integer());
  }
}

}  // namespace

Json schema_of(const std::string& op) {
  Json schema = find_named(ask_library(ck_ops_json), op);
  // The library words the refusal of an unknown name, since it suggests the nearest one.
  if (schema.is_null()) const Plan refused(op, "cpu", {});
  return schema;
}

Plan make_plan(const Request& request) {
  const Json schema = schema_of(request.op);
  std::vector<Setting> settings(request.settings.begin(), request.settings.end());
  std::vector<ck_attribute> attributes;
  for (Setting& setting : settings) {
    if (!find_named(schema.at("scalars"), setting.name()).is_null()) continue;
    // An unknown name goes on as a word, likewise for the library to refuse.
    const Json attribute = find_named(schema.at("attributes"), setting.name());
    attributes.push_back(setting.as_attribute(attribute.is_null() ? "word" : attribute.at("kind")));
  }
  Plan plan(request.op, request.device, attributes);
  for (const Setting& setting : settings) {
    const Json scalar = find_named(schema.at("scalars"), setting.name());
    if (!scalar.is_null()) set_scalar(plan, scalar, setting);
  }
  return plan;
}

}  // namespace ckplan::cli
