// What the runtime's types and the driver API's have in common.
#pragma once

struct CUuuid_st {
  char bytes[16];
};
