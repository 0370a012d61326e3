#include "npu_error.h"

struct npu_error npu_error;

enum npu_status npu_fail(enum npu_status status, const char *subject, uint32_t found,
			 uint32_t wanted)
{
	npu_error = (struct npu_error){status, subject, found, wanted};
	return status;
}
