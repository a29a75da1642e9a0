import pytest

import mvda
from mvda.messages import Note


def test_an_error_keeps_its_options_apart_from_the_users_text(tmp_path):
    file = tmp_path / "{a}.csv"
    file.write_text("id,ids=False\n" + "".join(f"s{k},{k}.5\n" for k in range(9)) + "s9,{x}\n")
    with pytest.raises(ValueError, match="pass missing='{x}'") as caught:
        mvda.read_views(file)
    text = Note.of(caught.value).worded(lambda option: f"--{option.name} {option.value}")
    assert text.startswith(f"{file}: '{{x}}' in column 'ids=False' of line 11")
    assert "pass --missing {x}. If the values are categories, pass --text ids=False." in text
