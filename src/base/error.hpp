#pragma once

#include <ckplan/ckplan.h>

#include <stdexcept>
#include <string>

namespace ck {

// The one exception that the library throws on purpose. The C entry points turn it into a status.
class Error : public std::runtime_error {
 public:
  Error(ck_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] ck_status status() const noexcept { return status_; }

 private:
  ck_status status_;
};

}  // namespace ck
