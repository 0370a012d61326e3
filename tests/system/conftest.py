from support.user import cli, detector, npu

__all__ = ["cli", "detector", "npu"]
