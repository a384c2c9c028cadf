FILESEXTRAPATHS:prepend:cnuas := "${THISDIR}/${PN}:"
SRC_URI:append:cnuas = " file://aspeed-bmc-cnuas.dtsi file://aspeed-bmc-${MACHINE}.dts"

do_configure:prepend:cnuas() {
    install -m 0644 ${UNPACKDIR}/aspeed-bmc-cnuas.dtsi ${UNPACKDIR}/aspeed-bmc-${MACHINE}.dts \
        ${S}/arch/arm/boot/dts/aspeed/
}
