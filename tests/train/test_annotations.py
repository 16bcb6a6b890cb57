import pytest

from edged.cli import main
from edged.demo.scenes import generate, write_wav
from edged.errors import EdgedError
from edged.train.dataset import read_data
from tests.train.test_dataset import create

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\t"
TABLE = "a.Table.1.selections.txt"


def raven(titles, *rows):
    lines = [
        f"{n}\t{view} 1\t1\t{start}\t{end}\t0.0\t8000.0\t{rest}"
        for n, (start, end, rest) in enumerate(rows, 1)
        for view in ("Waveform", "Spectrogram")
    ]
    return "\r\n".join([RAVEN + titles, *lines, ""])


def spans(data):
    return [(entry.path.name, entry.label, entry.start, entry.end) for entry in read_data(data)]


@pytest.mark.parametrize("title", ["Annotation", "Species", "Habitat"])
def test_a_raven_table_gives_each_selection_once(tmp_path, title):
    rows = [(1.897648, 14.11, "rain\tfaint"), (20, 30, "\t"), (30, 44, "Uncertain\t")]
    create(tmp_path, {"site/a.WAV": "", "site/b.wav": ""})
    create(tmp_path, {f"site/{TABLE}": raven(f"{title}\tNotes", *rows)})
    assert spans(tmp_path) == spans(tmp_path / "site" / TABLE) == [("a.WAV", "rain", 1.898, 14.11)]


def test_a_raven_table_of_several_files_from_another_machine(tmp_path):
    rows = [(5, 15, "D:\\card\\a.wav\t5\train"), (62, 70, "D:\\card\\b.wav\t2\twind")]
    text = raven("Begin Path\tFile Offset (s)\tAnnotation", *rows)
    create(tmp_path, {"tables/all.txt": text, "audio/a.wav": "", "audio/b.wav": ""})
    assert spans(tmp_path) == [("a.wav", "rain", 5, 15), ("b.wav", "wind", 2, 10)]


def test_audacity_labels_with_points_frequencies_and_decimal_commas(tmp_path):
    lines = ["0,000000\t12,500000\tcafé, full", "\\\t100,000000\t900,000000", "3\t3\tclick"]
    lines += ["4\t6\tsound: dog", "12.5\t20\tsilence", "20\t30\t", "30\t40\train"]
    create(tmp_path, {"a.b.txt": "\ufeff" + "\r\n".join(lines), "a.b.flac": "", "a.wav": ""})
    create(tmp_path, {"temperatures.txt": "0\t21.5\tindoors\n"})
    assert spans(tmp_path) == [("a.b.flac", "café, full", 0, 12.5), ("a.b.flac", "rain", 30, 40)]


def test_marks_narrow_a_file_in_a_folder_per_label(tmp_path):
    create(tmp_path, dict.fromkeys(["rain/a.wav", "rain/b.wav", "wind/c.wav"], ""))
    create(tmp_path, {"rain/a.txt": "5\t20\train\n"})
    assert spans(tmp_path) == [
        ("a.wav", "rain", 5, 20),
        ("b.wav", "rain", 0, None),
        ("c.wav", "wind", 0, None),
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({TABLE: raven("Who\tWhat", (0, 9, "me\train"))}, 'Rename "Who" or "What" to Annotation'),
        ({TABLE: raven("Annotation", (0, 9, "rain")), "a.txt": "0\t9\twind"}, "out of date"),
        ({"b.selections.txt": raven("Annotation", (0, 9, "rain"))}, "no audio file beside it"),
        ({"a.txt": "0\t9\train", "a.flac": ""}, "could belong to a.flac or a.wav"),
        ({"a.txt": "0\t9\train\n9\tten\twind"}, 'line 2: "ten" is not a time'),
        ({"a.txt": "9\t4\train"}, "before its start"),
        ({"a.txt": "0\t9\tuncertain"}, "marks no span"),
        (
            {
                TABLE: raven(
                    "Begin File\tAnnotation", (0, 9, "a.wav\train"), (70, 80, "b.wav\twind")
                )
            },
            "needs Begin File and File Offset",
        ),
    ],
)
def test_unclear_marks_say_why(tmp_path, files, message):
    with pytest.raises(EdgedError, match=message):
        read_data(create(tmp_path, {"a.wav": "", **files}))


@pytest.mark.parametrize("form", ["raven", "audacity", "csv"])
def test_what_classify_writes_can_be_trained_on(tmp_path, scene_model, form):
    card = tmp_path / "card"
    for scene in ("birds", "rain"):
        write_wav(card / f"{scene}.wav", generate(scene, 14, seed=100))
    out = card / "manifest.csv" if form == "csv" else card
    flags = ["--timeline", "--sounds", "--format", form, "--out", str(out), "--jobs", "1"]
    assert main(["classify", str(card), "--model", str(scene_model), *flags]) == 0
    assert spans(card) == [("birds.wav", "birds", 0, 14), ("rain.wav", "rain", 0, 14)]


def test_measurements_are_not_labels_and_a_label_may_start_before_the_audio(tmp_path):
    create(tmp_path, {"a.wav": "", "b.wav": "", "b.txt": "-0.010000\t5.000000\twind\n"})
    create(tmp_path, {TABLE: raven("Energy (dB FS)\tHabitat", (3, 6, "-Infinity\train"))})
    assert spans(tmp_path) == [("a.wav", "rain", 3, 6), ("b.wav", "wind", 0, 5)]
