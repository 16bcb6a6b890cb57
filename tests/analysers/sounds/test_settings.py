import msgspec
import pytest

from edged.analysers.sounds.settings import SoundsSettings
from edged.cli import main


def test_names_take_their_published_spelling():
    table = {"listen": ["DOG", "Dog", "chainsaw", "dog"], "thresholds": {"CHAINSAW": 0.7}}
    settings = msgspec.convert(table, SoundsSettings)
    assert settings.listen == ("dog", "Dog", "Chainsaw")
    assert settings.thresholds == {"Chainsaw": 0.7}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"listen": ["dorbell"]}, 'Did you mean "doorbell"'),
        ({"listen": ["car horn"]}, "Vehicle horn, car horn, honking"),
        ({"thresholds": {"Chainsaw": 0.4}}, "not in listen"),
        ({"thresholds": {"my oven": 0.4}}, "taught_thresholds"),
        ({"thresholds": {"loud": 0.4}}, "loud_db"),
        ({"thresholds": {"dog": 1}}, "< 1"),
    ],
)
def test_mistakes_are_explained(table, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        msgspec.convert(table, SoundsSettings)


def test_every_listed_name_can_be_listened_for(capsys):
    assert main(["backbone", "sounds"]) == 0
    names = tuple(capsys.readouterr().out.splitlines())
    assert SoundsSettings(listen=names).listen == names
    assert len(names) == 16 + 527
