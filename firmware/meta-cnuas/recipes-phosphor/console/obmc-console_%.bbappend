FILESEXTRAPATHS:prepend:cnuas-sled := "${THISDIR}/${PN}:"
SRC_URI:append:cnuas-sled = " file://server.ttyS0.conf"
OBMC_CONSOLE_HOST_TTY:cnuas-sled = "ttyS0"
PACKAGE_ARCH:cnuas-sled = "${MACHINE_ARCH}"
