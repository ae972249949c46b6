#pragma once

#include <ckplan/ckplan.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ck::test {

// Attributes written as on the command line: "dtype=bf16 batch=2 softcap=0.5 Q.strides=64,8,8,1".
// Where a name comes twice the later value counts, so a test can vary a base problem by appending to it.
class AttributeList {
 public:
  explicit AttributeList(const std::string& text);

  // They point into this list.
  [[nodiscard]] std::vector<ck_attribute> attributes() const;

 private:
  struct Value {
    std::string text;
    std::vector<int64_t> list;
  };

  std::map<std::string, Value> values_;
};

}  // namespace ck::test
