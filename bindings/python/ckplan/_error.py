"""The package's one exception."""

INVALID_ARGUMENT = "CK_ERROR_INVALID_ARGUMENT"
UNSUPPORTED = "CK_ERROR_UNSUPPORTED"
NO_DEVICE = "CK_ERROR_NO_DEVICE"


class Error(RuntimeError):
    """A refused or failed call. `status` is the name of its `ck_status`."""

    __module__ = "ckplan"

    def __init__(self, message: str, status: str = INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.status = status
