from edged.archive.api import classify as classify
from edged.archive.api import classify_all as classify_all
from edged.archive.api import extract as extract
from edged.archive.api import levels as levels
from edged.archive.api import sounds as sounds
from edged.archive.api import timeline as timeline
from edged.archive.records import Classification as Classification
from edged.archive.records import Level as Level
from edged.archive.records import Scene as Scene
from edged.archive.records import Sound as Sound
from edged.archive.records import WindowScores as WindowScores
from edged.errors import EdgedError as EdgedError
from edged.train.api import fit as fit

__version__: str
