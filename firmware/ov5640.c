/* Sets an OV5640 up for DVP, at about 30 frames a second. */
#include <generated/csr.h>
#include <generated/soc.h>

#ifdef CSR_CAMERA_BASE
#include "camera.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define POWER(name) (1u << CSR_CAMERA_POWER_##name##_OFFSET)

enum {
	SYSTEM = 0x3008,
	RESET = 0x82,
	STANDBY = 0x42,
	RUN = 0x02,
	CHIP_ID = 0x300a,
	OV5640 = 0x5640,
	CLOCK_SOURCE = 0x3103,
	FROM_PAD = 0x11,
	FROM_PLL = 0x03,
	BIT_MODE = 0x3034,
	SYSTEM_DIVIDER = 0x3035,
	MULTIPLIER = 0x3036,
	PLL_DIVIDERS = 0x3037,
	ROOT_DIVIDERS = 0x3108,
	OUTPUT_SIZE = 0x3808,
	TOTAL_SIZE = 0x380c,
	FORMAT = 0x4300,
	YUYV = 0x30,
	UYVY = 0x3f,
	RED_FIRST = 0x61,
	BLUE_FIRST = 0x6f,
	POLARITY = 0x4740,
	PCLK_RISING = 0x20,
	HREF_LOW = 0x02,
	VSYNC_LOW = 0x01,
};

/* The array is read with 2x2 binning. These count binned pixels. */
#define ARRAY_WIDTH 1312
#define ARRAY_HEIGHT 976
#define MARGIN_X 16
#define MARGIN_Y 4
#define VIEW_WIDTH 1280
#define VIEW_HEIGHT 960
#define LINE_CLOCKS 1896
#define BLANK_CLOCKS 128
#define BLANK_LINES 24
#define FRAME_RATE 30
#define SPARE_LINES 4 /* Of a frame, which no exposure may use. */
#define PRE_DIVIDER limited(CAMERA_XCLK_FREQUENCY / 4000000, 3) /* The PLL needs 4 MHz. */
#define MOST_HEIGHT 720
#define MOST_GAIN 1023
#define SETTLING_MILLISECONDS 300

struct setting {
	uint16_t address, bytes;
	uint32_t value;
};

static uint32_t smaller(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

static uint32_t larger(uint32_t a, uint32_t b)
{
	return a > b ? a : b;
}

static uint32_t limited(uint32_t count, uint32_t most)
{
	return smaller(larger(count, 1), most);
}

static uint32_t pair(uint32_t x, uint32_t y)
{
	return x << 16 | y;
}

static enum npu_status write_all(const struct setting *settings, unsigned count)
{
	for (; count--; settings++)
		NPU_TRY(sccb_write(settings->address, settings->bytes, settings->value));
	return NPU_OK;
}

enum npu_status ov5640_check(const struct ov5640_options *options)
{
	if (options->width < CAMERA_MIN_WIDTH || options->width > VIEW_WIDTH ||
	    options->width % 2 || !options->height || options->height > MOST_HEIGHT)
		return npu_fail(NPU_CAMERA,
				"frames have an even width from 8, and at most %ux%u pixels",
				VIEW_WIDTH, MOST_HEIGHT);
	if (options->exposure > UINT16_MAX - BLANK_LINES || options->gain > MOST_GAIN)
		return npu_fail(NPU_CAMERA, "the exposure is at most %u lines, and the gain %u",
				UINT16_MAX - BLANK_LINES, MOST_GAIN);
	return NPU_OK;
}

static enum npu_status power_up(void)
{
	uint32_t id;

	camera_power_write(0);
	camera_sleep(5);
	camera_power_write(POWER(ON));
	camera_sleep(1);
	camera_power_write(POWER(ON) | POWER(RUNNING));
	camera_sleep(20);
	NPU_TRY(sccb_read(CHIP_ID, 2, &id));
	if (id != OV5640)
		return npu_fail(NPU_CAMERA, "the camera's ID is %04x, not the OV5640's %04x", id,
				OV5640);
	/* Some modules have no reset pin. */
	NPU_TRY(sccb_write(CLOCK_SOURCE, 1, FROM_PAD));
	NPU_TRY(sccb_write(SYSTEM, 1, RESET));
	camera_sleep(5);
	return sccb_write(SYSTEM, 1, STANDBY);
}

/* The view is the largest part of the array that has the frame's proportions. */
static enum npu_status set_timing(const struct ov5640_options *options)
{
	uint32_t width = options->width, height = options->height;
	uint32_t columns = smaller(VIEW_WIDTH, VIEW_HEIGHT * width / height) & ~1u;
	uint32_t rows = (smaller(VIEW_HEIGHT, VIEW_WIDTH * height / width) + 1) & ~1u;
	uint32_t left = ARRAY_WIDTH - columns - 2 * MARGIN_X,
		 top = ARRAY_HEIGHT - rows - 2 * MARGIN_Y;

	/* A line's bytes must fit in its time. A wide one needs PCLK at twice the array's clock,
	 * which must then be slower. */
	bool wide = 2 * width + BLANK_CLOCKS > LINE_CLOCKS;
	uint32_t divider = wide ? 2 : 1, reference = CAMERA_XCLK_FREQUENCY / PRE_DIVIDER;
	uint32_t multiplier = ((wide ? 640000000 : 500000000) / reference + 2) & ~1u;
	uint32_t array_clock = reference * multiplier / divider / 8;
	uint32_t lines = larger(array_clock / (LINE_CLOCKS * FRAME_RATE),
				larger(rows, options->exposure) + BLANK_LINES);
	const struct setting settings[] = {
		{CLOCK_SOURCE, 1, FROM_PLL},
		{BIT_MODE, 1, 0x18},
		{SYSTEM_DIVIDER, 1, divider << 4 | 1},
		{MULTIPLIER, 1, multiplier},
		{PLL_DIVIDERS, 1, 0x10 | PRE_DIVIDER}, /* Also halves the PLL's output. */
		{ROOT_DIVIDERS, 1, 0x01}, /* The array's clock is half of PCLK's source. */
		{0x460c, 1, 0x22},	  /* PCLK's divider is the next register. */
		{0x3824, 1, wide ? 1 : 2},
		{0x3800, 4, pair(left, top)}, /* The window's corners, in the array's own pixels. */
		{0x3804, 4, pair(2 * ARRAY_WIDTH - 1 - left, 2 * ARRAY_HEIGHT - 1 - top)},
		{OUTPUT_SIZE, 4, pair(width, height)},
		{TOTAL_SIZE, 4, pair(LINE_CLOCKS, lines)},
		{0x3810, 4, pair(MARGIN_X, MARGIN_Y)},
		{0x3a02, 2, lines}, /* The longest automatic exposure, with mains of 60 Hz. */
		{0x3a14, 2, lines}, /* And of 50 Hz. */
	};

	return write_all(settings, COUNT(settings));
}

static enum npu_status set_readout(const struct ov5640_options *options)
{
	/* The array is lit from behind, so it is the plain readout that gives a mirror image. */
	bool columns_reversed = !(options->flip & OV5640_MIRRORED);
	bool rows_reversed = options->flip & OV5640_UPSIDE_DOWN;
	const struct setting settings[] = {
		{0x3814, 2, 0x3131}, /* Every other pair of columns and of rows. */
		/* Bit 0 bins. Bits 1 and 2 reverse the array and the processor's colour order. */
		{0x3820, 1, rows_reversed ? 0x47 : 0x41},
		{0x3821, 1, columns_reversed ? 0x07 : 0x01},
		/* Other drivers give these values for a binned readout, without their meaning. */
		{0x3612, 1, 0x29},
		{0x3618, 1, 0x00},
		{0x3634, 1, 0x40},
		{0x3708, 2, 0x6452},
		{0x370c, 1, 0x03},
		{0x4514, 1, rows_reversed == columns_reversed ? 0xaa : 0xbb},
		{0x4520, 1, 0x0b},
		/* Black is measured on two of the covered rows, from row 2. */
		{0x4001, 1, 2},
		{0x4004, 1, 2},
	};

	return write_all(settings, COUNT(settings));
}

/* The sensor steers the picture's mean brightness, before gamma, into a range. */
static enum npu_status set_exposure(const struct ov5640_options *options)
{
	const struct setting automatic[] = {
		{0x3a0f, 2, 0x3028}, /* The top and the bottom of the range that it aims for. */
		{0x3a1b, 1, 0x30},   /* It starts again above this, */
		{0x3a1e, 1, 0x26},   /* or below this. */
		{0x3a11, 1, 0x60},   /* It takes large steps above this, */
		{0x3a1f, 1, 0x14},   /* or below this. */
		{0x3a13, 1, 0x43},   /* A little gain at all times. */
		{0x3a18, 2, 248},    /* The most gain, in sixteenths. */
		{0x3a00, 1, 0x78},   /* Avoid flicker, and keep the frame rate in the dark. */
		{0x3c01, 1, 0xa4},   /* The next register gives the mains' frequency. */
		{0x3c00, 1, options->mains_60hz ? 0x00 : 0x04},
	};
	const struct setting fixed[] = {
		{0x3503, 1, 0x03},
		{0x3500, 3, options->exposure << 4},
		{0x350a, 2, options->gain},
	};

	NPU_TRY(write_all(automatic, COUNT(automatic)));
	return write_all(fixed, options->exposure ? COUNT(fixed) : 0);
}

static enum npu_status set_output(const struct ov5640_options *options)
{
	const struct setting settings[] = {
		{0x5000, 1, 0x27}, /* Gamma, repair of dead pixels, and colour interpolation. */
		{0x5001, 1, 0x23}, /* Scaler, colour matrix and white balance. */
		{0x501f, 1, options->yuv ? 0 : 1},
		{FORMAT, 1, options->yuv ? YUYV : RED_FIRST},
		{0x503d, 1, options->colour_bars ? 0x80 : 0},
		{POLARITY, 1, PCLK_RISING | VSYNC_LOW},
		{0x300e, 1, 0x18},   /* DVP, not MIPI. */
		{0x3017, 2, 0x7ffc}, /* Drive VSYNC, HREF, PCLK and the data. */
	};

	return write_all(settings, COUNT(settings));
}

static enum npu_status read_array_kilohertz(uint32_t *kilohertz)
{
	uint32_t mode, system, multiplier, pll, root;

	NPU_TRY(sccb_read(BIT_MODE, 1, &mode));
	NPU_TRY(sccb_read(SYSTEM_DIVIDER, 1, &system));
	NPU_TRY(sccb_read(MULTIPLIER, 1, &multiplier));
	NPU_TRY(sccb_read(PLL_DIVIDERS, 1, &pll));
	NPU_TRY(sccb_read(ROOT_DIVIDERS, 1, &root));

	uint32_t vco = CAMERA_XCLK_FREQUENCY / 1000 * multiplier / larger(pll & 15, 1);
	uint32_t divider = (system >> 4 ? system >> 4 : 16) * (pll & 0x10 ? 2 : 1) << (root & 3);
	uint32_t bits = (mode & 15) == 10 ? 10 : 8;

	*kilohertz = vco * 4 / bits / divider;
	return NPU_OK;
}

/* Lamps flash at twice the mains' frequency, and leave no bands in an exposure of whole flashes.
 * The line time is read back, as a table may have changed it. */
static enum npu_status set_flicker(void)
{
	uint32_t kilohertz, total;

	NPU_TRY(read_array_kilohertz(&kilohertz));
	NPU_TRY(sccb_read(TOTAL_SIZE, 4, &total));

	uint32_t line_rate = kilohertz * 1000 / larger(total >> 16, 1);
	uint32_t usable = larger(total & UINT16_MAX, SPARE_LINES) - SPARE_LINES;
	uint32_t flash_50 = limited(line_rate / 100, 1023);
	uint32_t flash_60 = limited(line_rate / 120, 1023);
	const struct setting settings[] = {
		{0x3a08, 4, pair(flash_50, flash_60)},	     /* Lines in a flash. */
		{0x3a0d, 1, limited(usable / flash_60, 63)}, /* Flashes in a frame. */
		{0x3a0e, 1, limited(usable / flash_50, 63)},
	};

	return write_all(settings, COUNT(settings));
}

static enum npu_status write_entry(uint32_t entry)
{
	uint32_t address = entry >> 16, mask = entry >> 8 & UINT8_MAX, value = entry & UINT8_MAX;
	uint32_t old;

	if (address == NPU_SENSOR_DELAY) {
		camera_sleep(entry & UINT16_MAX);
		return NPU_OK;
	}
	if (mask) {
		NPU_TRY(sccb_read(address, 1, &old));
		value = (old & ~mask) | (value & mask);
	}
	NPU_TRY(sccb_write(address, 1, value));
	if (address == SYSTEM && value & RESET & ~RUN)
		camera_sleep(5);
	return NPU_OK;
}

static enum npu_status write_table(const struct npu_sensortable *table)
{
	uint32_t count = smaller(table->count, NPU_SENSOR_TABLE_ENTRIES), sum = 0;

	for (uint32_t i = 0; i < count; i++)
		sum = npu_checksum(sum, table->entries[i]);
	if (count != table->count || sum != table->checksum)
		return npu_fail(NPU_CAMERA, "the camera's register table is damaged: load it again",
				0, 0);
	for (uint32_t i = 0; i < count; i++)
		NPU_TRY(write_entry(table->entries[i]));
	return NPU_OK;
}

enum npu_status ov5640_start(const struct ov5640_options *options,
			     const struct npu_sensortable *table)
{
	NPU_TRY(ov5640_check(options));
	NPU_TRY(power_up());
	NPU_TRY(set_timing(options));
	NPU_TRY(set_readout(options));
	NPU_TRY(set_exposure(options));
	NPU_TRY(set_output(options));
	if (table)
		NPU_TRY(write_table(table));
	NPU_TRY(set_flicker());
	NPU_TRY(sccb_write(SYSTEM, 1, RUN));
	camera_sleep(SETTLING_MILLISECONDS); /* For its exposure and white balance. */
	return NPU_OK;
}

enum npu_status ov5640_read_signal(struct camera_signal *signal)
{
	uint32_t size, format, polarity;

	NPU_TRY(sccb_read(OUTPUT_SIZE, 4, &size));
	NPU_TRY(sccb_read(FORMAT, 1, &format));
	NPU_TRY(sccb_read(POLARITY, 1, &polarity));
	if (format != YUYV && format != UYVY && format != RED_FIRST && format != BLUE_FIRST)
		return npu_fail(NPU_CAMERA,
				"the camera's register 4300 is %02x, not 30, 3f, 61 or 6f", format,
				0);
	*signal = (struct camera_signal){
		.width = size >> 16,
		.height = size & UINT16_MAX,
		.yuv = format == YUYV || format == UYVY,
		.swap = format == UYVY || format == BLUE_FIRST,
		.polarity = (polarity & PCLK_RISING ? 0 : CAMERA_PCLK_FALLING) |
			    (polarity & HREF_LOW ? CAMERA_HREF_LOW : 0) |
			    (polarity & VSYNC_LOW ? CAMERA_VSYNC_LOW : 0),
	};
	return NPU_OK;
}
#endif
