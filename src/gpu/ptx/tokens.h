#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "gpu/ptx/module.h"

namespace cnuas::gpu::ptx {

// Cuts PTX into words (with their dots: "ld.global.f32", "%tid.x", "1.5"), strings and single marks.
class Tokens {
 public:
  explicit Tokens(std::string_view text, std::uint32_t first_line = 1);

  // Empty at the end of the text.
  std::string_view peek() const { return next_; }
  std::uint32_t line() const { return line_; }

  std::string_view take();
  bool take_if(std::string_view token);
  void expect(std::string_view token);
  std::string_view take_name();
  std::uint64_t take_count(std::uint64_t most);
  Operand take_number();
  std::string take_string();
  void skip_rest_of_line(std::uint32_t line);
  // From an opening brace to the one that matches it. Gives the address after that.
  const char* skip_block();

  bool at_number() const;
  [[noreturn]] void refuse(std::string_view problem) const;
  [[noreturn]] void refuse_token(std::string_view wanted) const;

 private:
  void skip_blanks();
  void scan();

  std::string_view rest_;
  std::string_view next_;
  std::uint32_t line_;
};

}  // namespace cnuas::gpu::ptx
