# What the three machines share. Each is QEMU's ast2600-evb, wired as its device tree says.
MACHINEOVERRIDES =. "cnuas:"

KERNEL_DEVICETREE = "aspeed/aspeed-bmc-${MACHINE}.dtb"
UBOOT_MACHINE = "ast2600_openbmc_spl_defconfig"
UBOOT_DEVICETREE = "ast2600-evb"
SPL_BINARY = "spl/u-boot-spl.bin"
SOCSEC_SIGN_ENABLE = "0"
FLASH_SIZE = "65536"
SERIAL_CONSOLES = "115200;ttyS4"

require conf/machine/include/ast2600.inc
require conf/machine/include/obmc-bsp-common.inc

MACHINE_FEATURES += "obmc-host-state-mgmt obmc-chassis-state-mgmt obmc-bmc-state-mgmt obmc-phosphor-system-mgmt"
PREFERRED_PROVIDER_virtual/obmc-system-mgmt = "packagegroup-cnuas"
PREFERRED_PROVIDER_virtual/obmc-inventory-data = "entity-manager"
VIRTUAL-RUNTIME_obmc-inventory-manager = "entity-manager"
VIRTUAL-RUNTIME_obmc-sensors-hwmon = "dbus-sensors"
VIRTUAL-RUNTIME_obmc-host-state-manager = "x86-power-control"
VIRTUAL-RUNTIME_obmc-chassis-state-manager = "x86-power-control"
VIRTUAL-RUNTIME_obmc-discover-system-state = "x86-power-control"
