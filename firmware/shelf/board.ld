/* The LM3S6965's memory.  The last word of RAM holds the straps, and the stack grows down from beneath it. */
MEMORY {
  flash (rx) : ORIGIN = 0x00000000, LENGTH = 256K
  ram (rw) : ORIGIN = 0x20000000, LENGTH = 64K - 8
}
ENTRY(start)

SECTIONS {
  .text : {
    LONG(ORIGIN(ram) + LENGTH(ram))
    LONG(start | 1)
    . = 0x40;
    *(.text* .rodata*)
  } > flash
  .data : { *(.data* .bss* COMMON) } > ram
  /DISCARD/ : { *(.ARM.exidx*) }
}
ASSERT(SIZEOF(.data) == 0, "start() initialises no static data")
