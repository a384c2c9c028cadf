#pragma once

namespace pinning_check {

// With this argument the program opens no device, and only runs be_stranger().
inline constexpr char kStrangerArgument[] = "stranger";
int be_stranger();

}  // namespace pinning_check
