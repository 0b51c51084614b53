"""Finds a broken script before any call is paid for."""


def validate_script(reference: str, default_function: str, *, python: bool) -> None:
    """Raises `InvalidInput`. It reads the file that `reference` names, so a server must refuse files first."""
    from promptgauge.sandbox.javascript import validate_javascript
    from promptgauge.sandbox.python import validate_python

    (validate_python if python else validate_javascript)(reference, default_function)


def validate_extension(reference: str) -> None:
    """One in JavaScript always runs in Node, since QuickJS keeps nothing from one call to the next."""
    from promptgauge.sandbox.node import validate_node
    from promptgauge.sandbox.references import is_python_file

    if is_python_file(reference):
        validate_script(reference, "extension_hook", python=True)
    else:
        validate_node(reference)
