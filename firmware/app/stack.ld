ASSERT(ORIGIN(sram) + LENGTH(sram) - _end >= 4096,
       "npu_decode needs 4 KiB of stack: enlarge the SRAM, or run make IN_SRAM=")
