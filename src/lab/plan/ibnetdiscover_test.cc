#include "lab/plan/ibnetdiscover.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace cnuas::lab {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// An invented fabric: two switches, a host on both, two unnamed adapters, and a router.
const std::string kFabric = R"x([admin@login ~]$ ibnetdiscover -g
# Topology file: generated on Fri Jan  2 03:04:05 2026
Chassis 1 (guid 0x1)
switchguid=0x1(1)
Switch	8 "S-01"		# "MF0;East:XY100/L02/U1" enhanced port 0 lid 1 lmc 0
[1][ext 6]	"H-10"[1](11) 		# "gpu1.example.org mlx5_10" lid 5 4xEDR
[2]	"H-30"[1](31) 		# "Acme Dual Port Adapter" lid 7 4xEDR
[8]	"S-02"[3][ext 2]		# "Acme #2" lid 2 4xEDR

Switch	4 "S-02"		# "Acme #2" base port 0 lid 2 lmc 0
[1]	"H-20"[2](22) 		# "gpu1.example.org mlx5_2" lid 6 4xEDR
[3][ext 2]	"S-01"[8]		# "MF0;East:XY100/L02/U1" lid 1 4xEDR
[4]	"R-50"[1](51)		# "gateway" lid 9 4xEDR

caguid=0x10
Ca	1 "H-10"		# "gpu1.example.org mlx5_10"
[1](11) 	"S-01"[1][ext 6]		# lid 5 lmc 0 "MF0;East:XY100/L02/U1" lid 1 4xEDR
Ca	2 "H-20"		# "gpu1.example.org mlx5_2"
[2](22) 	"S-02"[1]		# lid 6 lmc 0 "Acme #2" lid 2 4xEDR
Ca	2 "H-30"		# "Acme Dual Port Adapter"
Ca	2 "H-40"		# "Acme Dual Port Adapter"
[1](41) 	"S-02"[2]		# lid 8 lmc 0 "Acme #2" lid 2 4xEDR
Rt	1 "R-50"		# "gateway"
)x";

std::string refusal_of(const std::string& from, const std::string& to) {
  std::string text = kFabric;
  try {
    import_ibnetdiscover(text.replace(text.find(from), from.size(), to), "fabric.txt");
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Ibnetdiscover, RefusesAFileThatEndsInsideTheLastNodesHeading) {
  const std::string text = kFabric;
  for (std::size_t size = text.rfind("Rt") + 2; size < text.size() - 1; ++size)
    EXPECT_THROW(import_ibnetdiscover(text.substr(0, size), "fabric.txt"), InputError) << size;
}

TEST(Ibnetdiscover, KeepsEveryCableOnItsPortsAndGroupsAdaptersByHost) {
  const ImportedLab imported = import_ibnetdiscover(kFabric, "fabric.txt");
  EXPECT_EQ(imported.lab_file.substr(imported.lab_file.find("version")), R"(version = 1
link_layer = "ib"

[[switch]]
name = "acme-2"
ports = 4

[[switch]]
name = "east-l02"
ports = 8

[[blade]]
name = "gpu1"
adapters = ["acme-2:0", "east-l02:0"]

[[blade]]
name = "host_h-30"
adapters = ["east-l02:1"]

[[blade]]
name = "host_h-40"
adapters = ["acme-2:1"]

[[link]]
from = "east-l02:7"
to = "acme-2:2"
)");
  EXPECT_THAT(imported.left_out, ElementsAre("routers (1)"));
}

TEST(Ibnetdiscover, ReadsTheListOfPorts) {
  const std::string ports = R"(CA  5  1 0x11 4x EDR - SW  1  3 0x01 ( 'n1 HCA-1' - 'Top' )
CA  6  2 0x12 4x EDR - SW  1  1 0x01 ( 'n1 HCA-1' - 'Top' )
SW  1  6 0x01 4x ???                  'Top'
SW  1  3 0x01 4x EDR - CA  5  1 0x11 ( 'Top' - 'n1 HCA-1' )
)";
  EXPECT_THAT(import_ibnetdiscover(ports, "").lab_file, testing::EndsWith(R"(name = "top"
ports = 6

[[blade]]
name = "n1"
adapters = ["top:2", "top:0"]
)"));
}

TEST(Ibnetdiscover, ReadsWindowsLineEndingsAndIndentation) {
  std::string pasted;
  for (const char letter : kFabric) pasted += letter == '\n' ? std::string("\r\n  ") : std::string(1, letter);
  EXPECT_EQ(import_ibnetdiscover(pasted, "").lab_file, import_ibnetdiscover(kFabric, "").lab_file);
}

TEST(Ibnetdiscover, RefusesAFabricThatDoesNotAddUp) {
  EXPECT_THAT(refusal_of("Rt", "#"), HasSubstr("fabric.txt:13: node 'R-50' has no record of its own"));
  EXPECT_THAT(refusal_of("\"S-02\"[2]", "\"S-02\"[1]"),
              HasSubstr("fabric.txt:22: line 11 has another cable on port 1"));
  EXPECT_THAT(refusal_of("\"S-02\"[2]", "\"S-02\"[5]"),
              HasSubstr("fabric.txt:22: the cable joins ports 1 and 5"));
  EXPECT_THAT(refusal_of("\"H-30\"[1]", "H-30"), HasSubstr("fabric.txt:7: expected a node's id"));
  EXPECT_THAT(refusal_of("2 \"H-40\"", "2 \"H-30\""),
              HasSubstr("fabric.txt:21: node 'H-30' is also on line 20"));
  EXPECT_THAT(refusal_of("Switch\t8", "Switch\t800"), HasSubstr("fabric.txt:5: expected a port number"));
  EXPECT_THAT(refusal_of(kFabric, "Ca 1 \"H-10\""), HasSubstr("names no switch"));
  EXPECT_THAT(refusal_of(kFabric, "Switch 1 \"S-01\""), HasSubstr("fabric.txt: has no host that is cabled"));
}

TEST(Ibnetdiscover, KeepsApartHostsWhoseIdsDifferOnlyInPunctuation) {
  const std::string fabric = R"(Switch 2 "S"
[1] "1.a"[1]
[2] "1-a"[1]
Ca 1 "1.a"
Ca 1 "1-a")";
  EXPECT_THAT(import_ibnetdiscover(fabric, "").lab_file, testing::EndsWith(R"(name = "host_1-a"
adapters = ["s:1"]

[[blade]]
name = "host_1-a__2"
adapters = ["s:0"]
)"));
}

TEST(Ibnetdiscover, AFileCutAnywhereIsImportedOrRefused) {
  std::size_t refused = 0;
  for (std::size_t size = 0; size < kFabric.size(); ++size) {
    try {
      import_ibnetdiscover(kFabric.substr(0, size), "");
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, kFabric.find("Rt\t"));
}

}  // namespace
}  // namespace cnuas::lab
