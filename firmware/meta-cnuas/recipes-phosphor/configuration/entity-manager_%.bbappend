FILESEXTRAPATHS:prepend:cnuas := "${THISDIR}/${PN}:"
SRC_URI:append:cnuas = " file://${MACHINE}.json"
PACKAGE_ARCH:cnuas = "${MACHINE_ARCH}"

do_install:append:cnuas() {
    install -D -m 0444 ${UNPACKDIR}/${MACHINE}.json ${D}${datadir}/entity-manager/configurations/${MACHINE}.json
}
