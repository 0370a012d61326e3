"""The one exception that LiteNPU raises on purpose."""


class Error(Exception):
    """A refusal or a failure, with a message that names the cause."""
