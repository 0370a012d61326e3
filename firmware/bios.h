/* What the BIOS commands share. */
#pragma once

#include <bios/command.h>

#include "npu.h"

/* `help` lists only LiteX's own groups. */
#define NPU_CMDS SYSTEM_CMDS

/* The bundle at NPU_BUNDLE_ADDRESS, as last loaded. */
extern struct npu_program bios_program;

/* Drops a frame that npu_step left unfinished: any other run spoils its buffers. */
void bios_forget_steps(void);

/* Checks the bundle anew. */
NPU_MUST_CHECK enum npu_status bios_load(void);

/* Prints the error, if there is one. */
bool bios_failed(enum npu_status status);

bool bios_number(const char *text, int base, uint32_t *number);

/* `parameter` may be NULL. */
bool bios_is(const char *parameter, const char *word);
