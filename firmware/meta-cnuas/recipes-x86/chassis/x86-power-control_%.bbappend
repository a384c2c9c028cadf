# The boards have no Super I/O, NMI or reset button, which the default configuration would look for.
FILESEXTRAPATHS:prepend:cnuas := "${THISDIR}/${PN}:"
SRC_URI:append:cnuas = " file://power-config-host0.json"

do_install:append:cnuas() {
    install -D -m 0644 ${UNPACKDIR}/power-config-host0.json ${D}${datadir}/${BPN}/power-config-host0.json
}
