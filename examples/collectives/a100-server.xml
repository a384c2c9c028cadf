<!-- For NCCL_TOPO_FILE: presents a blade of eight accelerators and eight adapters as a server of A100s, with
     NVSwitches and adapters of 200 Gb/s. Each PCI switch has two GPUs and two adapters. See docs/nccl.md. -->
<system version="1">
  <cpu numaid="0" affinity="ffffffff,ffffffff" arch="x86_64" vendor="GenuineIntel" familyid="6" modelid="106">
    <pci busid="ffff:00:00.0" class="0x060400" link_speed="16.0 GT/s PCIe" link_width="16">
      <pci busid="002a:03:00.0" class="0x030200" link_speed="16.0 GT/s PCIe" link_width="16">
        <gpu><nvlink target="ffff:ff:00.0" count="12" tclass="0x068000"/></gpu>
      </pci>
      <pci busid="002a:04:00.0" class="0x020000" link_speed="16.0 GT/s PCIe" link_width="16">
        <nic><net name="rxe0" speed="200000"/></nic>
      </pci>
      <pci busid="002a:07:00.0" class="0x030200" link_speed="16.0 GT/s PCIe" link_width="16">
        <gpu><nvlink target="ffff:ff:00.0" count="12" tclass="0x068000"/></gpu>
      </pci>
      <pci busid="002a:08:00.0" class="0x020000" link_speed="16.0 GT/s PCIe" link_width="16">
        <nic><net name="rxe1" speed="200000"/></nic>
      </pci>
    </pci>
    <pci busid="ffff:01:00.0" class="0x060400" link_speed="16.0 GT/s PCIe" link_width="16">
      <pci busid="002a:0b:00.0" class="0x030200" link_speed="16.0 GT/s PCIe" link_width="16">
        <gpu><nvlink target="ffff:ff:00.0" count="12" tclass="0x068000"/></gpu>
      </pci>
      <pci busid="002a:0c:00.0" class="0x020000" link_speed="16.0 GT/s PCIe" link_width="16">
        <nic><net name="rxe2" speed="200000"/></nic>
      </pci>
      <pci busid="002a:0f:00.0" class="0x030200" link_speed="16.0 GT/s PCIe" link_width="16">
        <gpu><nvlink target="ffff:ff:00.0" count="12" tclass="0x068000"/></gpu>
      </pci>
      <pci busid="002a:10:00.0" class="0x020000" link_speed="16.0 GT/s PCIe" link_width="16">
        <nic><net name="rxe3" speed="200000"/></nic>
      </pci>
    </pci>
  </cpu>
  <cpu numaid="1" affinity="ffffffff,ffffffff" arch="x86_64" vendor="GenuineIntel" familyid="6" modelid="106">
    <pci busid="ffff:02:00.0" class="0x060400" link_speed="16.0 GT/s PCIe" link_width="16">
      <pci busid="002a:13:00.0" class="0x030200" link_speed="16.0 GT/s PCIe" link_width="16">
        <gpu><nvlink target="ffff:ff:00.0" count="12" tclass="0x068000"/></gpu>
      </pci>
      <pci busid="002a:14:00.0" class="0x020000" link_speed="16.0 GT/s PCIe" link_width="16">
        <nic><net name="rxe4" speed="200000"/></nic>
      </pci>
      <pci busid="002a:17:00.0" class="0x030200" link_speed="16.0 GT/s PCIe" link_width="16">
        <gpu><nvlink target="ffff:ff:00.0" count="12" tclass="0x068000"/></gpu>
      </pci>
      <pci busid="002a:18:00.0" class="0x020000" link_speed="16.0 GT/s PCIe" link_width="16">
        <nic><net name="rxe5" speed="200000"/></nic>
      </pci>
    </pci>
    <pci busid="ffff:03:00.0" class="0x060400" link_speed="16.0 GT/s PCIe" link_width="16">
      <pci busid="002a:1b:00.0" class="0x030200" link_speed="16.0 GT/s PCIe" link_width="16">
        <gpu><nvlink target="ffff:ff:00.0" count="12" tclass="0x068000"/></gpu>
      </pci>
      <pci busid="002a:1c:00.0" class="0x020000" link_speed="16.0 GT/s PCIe" link_width="16">
        <nic><net name="rxe6" speed="200000"/></nic>
      </pci>
      <pci busid="002a:1f:00.0" class="0x030200" link_speed="16.0 GT/s PCIe" link_width="16">
        <gpu><nvlink target="ffff:ff:00.0" count="12" tclass="0x068000"/></gpu>
      </pci>
      <pci busid="002a:20:00.0" class="0x020000" link_speed="16.0 GT/s PCIe" link_width="16">
        <nic><net name="rxe7" speed="200000"/></nic>
      </pci>
    </pci>
  </cpu>
</system>
