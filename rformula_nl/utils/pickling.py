"""Pickles that load only in the package version that wrote them."""

from typing import Any, NoReturn, Self

from rformula_nl import _version
from rformula_nl.exceptions import DataError


class VersionedPickle:
    """A base class whose pickles begin with a version check, which runs before any internal class is loaded."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Only a pickle without a version creates an instance without arguments.
        if not args and not kwargs:
            _raise_version_error("0.1.0")
        return super().__new__(cls)

    def __reduce__(self) -> tuple[Any, ...]:
        return _create_instance, (_VersionCheck(), type(self)), self.__getstate__()


class _VersionCheck:
    def __reduce__(self) -> tuple[Any, ...]:
        return check_version, (_version.__version__,)


def check_version(version: str) -> None:
    """Raise unless `version` is the installed one. Pickles refer to this function, so it must keep its path."""
    if version != _version.__version__:
        _raise_version_error(version)


def _raise_version_error(version: str) -> NoReturn:
    raise DataError(
        f"This pickle was written by rformula_nl version {version}, but version {_version.__version__} is "
        f"installed. Fit the model again, or load the pickle with rformula_nl=={version}."
    )


def _create_instance(_version_check: object, cls: type) -> Any:
    return object.__new__(cls)
