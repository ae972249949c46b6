"""The package's one exception."""

INVALID_ARGUMENT = "CK_ERROR_INVALID_ARGUMENT"
UNSUPPORTED = "CK_ERROR_UNSUPPORTED"
NO_DEVICE = "CK_ERROR_NO_DEVICE"


class Error(RuntimeError):
    """A refused or failed call: `Error(message)` or `Error(message, status)`."""

    # It has no __init__ of its own, behind which torch.compile would lose the message.
    __module__ = "ckplan"

    def __str__(self) -> str:
        return str(self.args[0]) if self.args else ""

    @property
    def status(self) -> str:
        """The name of its `ck_status`."""
        return str(self.args[1]) if len(self.args) > 1 else INVALID_ARGUMENT
