ASSERT(ORIGIN(sram) + LENGTH(sram) - _end >= 4096,
       "npu_decode needs 4 KiB of stack: enlarge the SRAM, or run make IN_SRAM=")

INCLUDE generated/npu_reserved.ld
ASSERT(LOADADDR(.data) + SIZEOF(.data) - ORIGIN(main_ram) <= NPU_APPLICATION_BYTES,
       "the application runs into DRAM that the firmware or the SoC reserves")
