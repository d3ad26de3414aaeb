"""A reference to a file that the user uploaded or named. Its content is never copied to disk."""

from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Self

from workbench.errors import InputError
from workbench.files.folder import file_version
from workbench.ui.workspace.section import Section, memory_only


class UserFile(Section):
    id: str  # The same whenever the same content is uploaded, or the same path is given.
    name: str
    path: str | None = None  # A file given by its path is read again after a reload.
    content: bytes | None = memory_only()

    @classmethod
    def uploaded(cls, name: str, content: bytes) -> Self:
        return cls(id=sha256(content).hexdigest()[:16], name=name, content=content)

    @classmethod
    def at_path(cls, path: Path) -> Self:
        path = path.absolute()
        return cls(id=sha256(bytes(path)).hexdigest()[:16], name=path.name, path=str(path))

    @property
    def is_missing(self) -> bool:
        """True for an upload after a reload."""
        return self.path is None and self.content is None

    @property
    def version(self) -> str:
        """A cache key that changes when a file given by its path is saved again."""
        return f"{self.id} {self.path and file_version(Path(self.path))}"

    def open(self) -> BytesIO | Path:
        if self.path is not None:
            return Path(self.path)
        if self.content is None:
            raise InputError(f"Upload {self.name} again. Uploads are held in memory, so a reload drops them.")
        return BytesIO(self.content)
