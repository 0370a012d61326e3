# make BUILD_DIR=<the SoC's output folder> gives app.bin, which runs from the start of DRAM.
ifndef BUILD_DIR
$(error set BUILD_DIR to the SoC's output folder, such as build/zc706)
endif

SOFTWARE = $(BUILD_DIR)/software
include $(SOFTWARE)/include/generated/variables.mak
include $(SOC_DIRECTORY)/software/common.mak

OBJECTS = crt0.o main.o
CFLAGS += -I$(LIBNPU_DIRECTORY)
VPATH = $(CPU_DIRECTORY)

app.bin: app.elf
	$(OBJCOPY) -O binary $< $@

# LiteX's demo has a linker script for programs in DRAM. Unused code, the BIOS's too, is dropped.
app.elf: $(OBJECTS) $(SOFTWARE)/libnpu/libnpu.a
	$(CC) $(LDFLAGS) -T $(SOC_DIRECTORY)/software/demo/linker.ld -N -o $@ $(OBJECTS) \
		$(PACKAGES:%=-L$(SOFTWARE)/%) -Wl,--whole-archive -Wl,--gc-sections $(LIBS:lib%=-l%)

%.o: %.c
	$(compile)

# LiteX does not align PicoRV32's start-up variables: a static bool of yours could shift them.
%.o: %.S
	$(assemble)
	$(OBJCOPY) --set-section-alignment .bss=4 $@

-include $(OBJECTS:.o=.d)
