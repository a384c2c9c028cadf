// The units that several kinds of file share.
#pragma once

#include "predict/formats/quantity.h"

namespace cnuas::predict {

inline const Dimension kRateUnits{R"(a rate such as "400 Gb/s" or "50 GB/s")",
                                  {{"Tb/s", 1e12}, {"Gb/s", 1e9}, {"Mb/s", 1e6}, {"kb/s", 1e3}, {"b/s", 1}},
                                  {{"Tbps", 1e12},
                                   {"Gbps", 1e9},
                                   {"Mbps", 1e6},
                                   {"kbps", 1e3},
                                   {"bps", 1},
                                   {"TB/s", 8e12},
                                   {"GB/s", 8e9},
                                   {"MB/s", 8e6},
                                   {"kB/s", 8e3},
                                   {"B/s", 8},
                                   {"GiB/s", 0x8p30},
                                   {"MiB/s", 0x8p20}}};
inline const Dimension kSizeUnits{
    R"(a size such as 4096 or "64 KiB")",
    {{"TiB", 0x1p40}, {"GiB", 0x1p30}, {"MiB", 0x1p20}, {"KiB", 0x1p10}, {"B", 1}},
    {{"", 1}, {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"TB", 1e12}}};

}  // namespace cnuas::predict
