FILESEXTRAPATHS:prepend:cnuas := "${THISDIR}/${PN}:"
