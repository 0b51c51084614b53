import pytest

from promptgauge.model.errors import NotFound
from promptgauge.storage.repositories.layout import run_path


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("id_", ["", "..", "a/../b", "a\\b", "a\n", "a" * 65])
def test_an_id_cannot_lead_out_of_its_own_folder(id_, place):
    ids = ["account", "suite", "run"]
    ids[place] = id_

    with pytest.raises(NotFound):
        run_path(*ids)
