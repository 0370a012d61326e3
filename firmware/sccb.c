/* The OV5640's registers, over SCCB. */
#include <generated/csr.h>

#ifdef CSR_CAMERA_BASE
#include "camera.h"

#define DO(action) (1u << CSR_CAMERA_SCCB_CONTROL_##action##_OFFSET)
#define IS(state) (1u << CSR_CAMERA_SCCB_STATUS_##state##_OFFSET)
#define WRITE_ADDRESS 0x78
#define READ_ADDRESS 0x79

/* The engine never waits for the sensor, so every action ends. */
static uint32_t act(uint32_t action)
{
	uint32_t status;

	camera_sccb_control_write(action);
	do
		status = camera_sccb_status_read();
	while (!(status & IS(IDLE)));
	return status;
}

static bool send(uint8_t byte)
{
	return act(DO(WRITE) | byte) & IS(ACK);
}

static bool select_register(uint32_t address)
{
	act(DO(START));
	return send(WRITE_ADDRESS) && send(address >> 8) && send(address);
}

static enum npu_status finish(bool answered)
{
	act(DO(STOP));
	if (answered)
		return NPU_OK;
	return npu_fail(NPU_CAMERA, "no camera answers: check its power, XCLK, SCL and SDA", 0, 0);
}

enum npu_status sccb_write(uint32_t address, unsigned bytes, uint32_t value)
{
	while (bytes--)
		NPU_TRY(finish(select_register(address++) && send(value >> 8 * bytes)));
	return NPU_OK;
}

enum npu_status sccb_read(uint32_t address, unsigned bytes, uint32_t *value)
{
	for (*value = 0; bytes--;) {
		/* SCCB has no repeated start. */
		NPU_TRY(finish(select_register(address++)));
		act(DO(START));

		bool answered = send(READ_ADDRESS);

		if (answered)
			*value = *value << 8 | (uint8_t)act(DO(READ));
		NPU_TRY(finish(answered));
	}
	return NPU_OK;
}
#endif
