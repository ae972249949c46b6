// Every answer is a JSON value, printed as it is or as tables whose headings are its keys.
#pragma once

#include <ckplan/ckplan.h>

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace ckplan::cli {

using Json = nlohmann::ordered_json;
using Keys = std::vector<std::string>;

enum class Format : uint8_t { tables, json };

// Calls ck_devices_json or one of its like.
Json ask_library(ck_status (*question)(const char**));

void report(const Json& answer, Format format, void (*print_tables)(const Json&));

// Prints the object's "warning", if it has one, on standard error.
void warn_about(const Json& object);

// A value as a table shows it.
std::string text_of(const Json& value);

// One line per key of an object, but none for an empty value.
void print_fields(const Json& object, const Keys& keys);

// One line per object of a list. A column that no object has is left out.
void print_table(const Json& objects, const Keys& columns);

// The same under a title, and nothing for an empty list.
void print_section(const std::string& title, const Json& objects, const Keys& columns);

}  // namespace ckplan::cli
