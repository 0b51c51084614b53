"""Finds a broken script before any call is paid for."""


def validate_script(reference: str, default_function: str, *, python: bool) -> None:
    """Raises `InvalidInput`. It reads the file that `reference` names, so a server must refuse files first."""
    from promptgauge.sandbox.javascript import validate_javascript
    from promptgauge.sandbox.python import validate_python

    (validate_python if python else validate_javascript)(reference, default_function)
