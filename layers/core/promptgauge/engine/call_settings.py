"""The settings that one case's call has beside its model's own."""

from typing import Any

from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.model.inputs.variant import Variant
from promptgauge.providers.catalogue import kind_of
from promptgauge.providers.settings import settings_of
from promptgauge.templates.prompts import fill
from promptgauge.templates.settings import templates_in


def settings_for(variant: Variant, case: Case, local: LocalAccess | None) -> dict[str, Any]:
    """The test's, over the prompt's. A script or service gets its templates as they were written."""
    asked = variant.prompt.config | case.settings if case.settings else variant.prompt.config
    own = settings_of(variant.model, local)
    if (own or asked) and (templates := templates_in(own | asked)) and kind_of(variant.model, local) == "vendor":
        return asked | dict(fill(templates, case.variables))
    return asked
