"""The package's one exception."""


class Error(Exception):
    """A file that cannot be loaded, or a value that cannot be saved.

    `file` names the file, `path` the place inside it, and `message` the cause.
    """

    def __init__(self, message: str, path: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.path = path
        self.file: str | None = None

    def __str__(self) -> str:
        parts = [self.file, self.path, self.message]
        return ": ".join(part for part in parts if part)
