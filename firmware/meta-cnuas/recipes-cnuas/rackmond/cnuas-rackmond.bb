SUMMARY = "Publishes an Open Rack v3 power shelf's modules and sensors on D-Bus"
LICENSE = "Apache-2.0"
LIC_FILES_CHKSUM = "file://LICENSE;md5=3b83ef96387f14655fc854ddc3c6bd57"
DEPENDS = "fmt libmodbus systemd"

# The source is the checkout that this layer is part of.
FILESEXTRAPATHS:prepend := "${CNUAS_SOURCE}:"
SRC_URI = " \
    file://CMakeLists.txt;subdir=cnuas \
    file://LICENSE;subdir=cnuas \
    file://cmake;subdir=cnuas \
    file://firmware/bmc;subdir=cnuas \
    file://src;subdir=cnuas \
    file://cnuas-rackmond.service \
    "
S = "${UNPACKDIR}/cnuas"

inherit cmake systemd

OECMAKE_SOURCEPATH = "${S}/firmware/bmc"
OECMAKE_TARGET_COMPILE = "cnuas-rackmond"
SYSTEMD_SERVICE:${PN} = "cnuas-rackmond.service"

do_install() {
    install -D -m 0755 ${B}/services/cnuas-rackmond ${D}${bindir}/cnuas-rackmond
    install -D -m 0644 ${UNPACKDIR}/cnuas-rackmond.service ${D}${systemd_system_unitdir}/cnuas-rackmond.service
}
