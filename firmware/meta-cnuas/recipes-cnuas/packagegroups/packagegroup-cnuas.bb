SUMMARY = "What a Cnuas BMC runs beyond OpenBMC's own services"
PACKAGE_ARCH = "${MACHINE_ARCH}"

inherit packagegroup

PROVIDES = "virtual/obmc-system-mgmt"
RPROVIDES:${PN} = "virtual-obmc-system-mgmt"
RDEPENDS:${PN} = "entity-manager"
RDEPENDS:${PN}:append:cnuas-rack = " cnuas-rackmond"
