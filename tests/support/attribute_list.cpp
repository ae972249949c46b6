#include "support/attribute_list.hpp"

#include <charconv>
#include <sstream>

namespace ck::test {
namespace {

template <class Number>
bool reads_as(const std::string& text, Number& number) {
  const char* const end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number);
  return result.ec == std::errc{} && result.ptr == end;
}

std::vector<int64_t> read_list(const std::string& text) {
  std::vector<int64_t> list;
  std::istringstream items(text);
  for (std::string item; std::getline(items, item, ',');) list.push_back(std::stoll(item));
  return list;
}

}  // namespace

AttributeList::AttributeList(const std::string& text) {
  std::istringstream settings(text);
  for (std::string setting; settings >> setting;) {
    const std::string name = setting.substr(0, setting.find('='));
    Value& value = values_[name];
    value.text = setting.substr(name.size() + 1);
    if (name.ends_with(".strides") || name.starts_with("group_")) value.list = read_list(value.text);
  }
}

std::vector<ck_attribute> AttributeList::attributes() const {
  std::vector<ck_attribute> attributes;
  for (const auto& [name, value] : values_) {
    if (!value.list.empty()) {
      attributes.push_back(ck_list(name.c_str(), value.list.data(), value.list.size()));
    } else if (int64_t integer = 0; reads_as(value.text, integer)) {
      attributes.push_back(ck_int(name.c_str(), integer));
    } else if (double real = 0; reads_as(value.text, real)) {
      attributes.push_back(ck_real(name.c_str(), real));
    } else {
      attributes.push_back(ck_word(name.c_str(), value.text.c_str()));
    }
  }
  return attributes;
}

}  // namespace ck::test
