import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
PACKAGES = [ROOT / path for path in PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]]
# Each of these is released with its declared partner, which pins it.
COMES_WITH = {
    "pydantic-core": "pydantic",
    "botocore": "boto3",
    "opentelemetry-api": "opentelemetry-sdk",
    "protobuf": "opentelemetry-proto",
}
# Several distributions share each of these top-level names.
NAMESPACES = {
    "google.protobuf": "protobuf",
    "opentelemetry.proto": "opentelemetry-proto",
    "opentelemetry.sdk": "opentelemetry-sdk",
    "opentelemetry": "opentelemetry-api",
}
# Only pytest loads it.
PLUGIN = "pytest_plugin.py"


def name_of(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imports(node):
    match node:
        case ast.Import():
            yield from (alias.name for alias in node.names)
        case ast.ImportFrom():
            yield node.module
        case ast.If(test=ast.Name(id="TYPE_CHECKING")):
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from imports(child)


def test_the_declared_dependencies_are_exactly_those_that_the_source_imports():
    paths = (path for package in PACKAGES for path in package.rglob("*.py") if path.name != PLUGIN)
    modules = {name for path in paths for name in imports(ast.parse(path.read_bytes()))}
    own, distributions = {*sys.stdlib_module_names, *(package.name for package in PACKAGES)}, packages_distributions()
    imported = {
        next((name for prefix, name in NAMESPACES.items() if module.startswith(prefix)), None)
        or name_of(distributions[top][0])
        for module in modules
        if (top := module.partition(".")[0]) not in own
    }

    project = PYPROJECT["project"]
    declared = {name_of(each) for each in project["dependencies"] + project["optional-dependencies"]["aws"]}
    assert {COMES_WITH.get(name, name) for name in imported} == declared
