import pytest

from edged.errors import EdgedError
from edged.train.dataset import read_data
from edged.train.manifest import Entry


def create(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8")
    return root


@pytest.mark.parametrize(
    "text",
    [
        "path,label,group,fold,start,end\nx/a.wav,café/駅 1,g,1,1.5,90\n",
        "\ufeffPath;LABEL;Group;Fold;Start;End\r\n;;;;;\r\n\r\n"
        "x\\a.wav;café/駅 1;g;1,0;1,5;1:30\r\n",
        "sep=\t\nMy takes\nlabel\tnote\t File name\tgroup\tfold\tStart (s)\tEnd time\t\n"
        '"cafe\u0301/駅\xa01 "\ta, b\tx/a.wav\tg\t01\t1.5E+00\t0:01:30\t\n',
    ],
)
def test_manifests_as_spreadsheets_save_them(tmp_path, text):
    create(tmp_path, {"manifest.csv": text})
    expected = [Entry(tmp_path / "x/a.wav", "café/駅 1", "g", "1", 1.5, 90)]
    assert read_data(tmp_path) == read_data(tmp_path / "manifest.csv") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("path,label\n", "lists no files"),
        ("path,label\na.wav,\n", "line 2: it has no label"),
        ("path,label\na.wav,rain, heavy\n", "line 2: it has more than 2 cells"),
        ("path,label\na.wav,Silence\n", 'line 2: "Silence" cannot be a label'),
        ("path,label\na.wav,Park\nb.wav,park\n", "nearly the same"),
        ("path,label,fold\na.wav,x,1\nb.wav,y,\n", "line 3: it has no fold"),
        ("path,label,start\na.wav,x,nan\n", "not a time"),
        ("path;label;start\na.wav;x;1,250\n", "could be 1.250 s or 1250 s"),
        ("path,label,start,end\na.wav,x,5,4\n", "not after its start"),
    ],
)
def test_a_faulty_manifest_says_where_and_why(tmp_path, text, message):
    with pytest.raises(EdgedError, match=message):
        read_data(create(tmp_path, {"manifest.csv": text}))


def test_a_folder_per_label_passes_over_clutter(tmp_path):
    clutter = ["a/.DS_Store", "a/._1.wav", "a/Thumbs.db", "__MACOSX/a/1.wav", "notes.txt"]
    create(tmp_path, dict.fromkeys([*clutter, "a/1.wav", "b c/day/2.M4A"], ""))
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert [(e.path.name, e.label) for e in read_data(tmp_path)] == [
        ("1.wav", "a"),
        ("2.M4A", "b c"),
    ]


def test_dcase_2013(tmp_path):
    create(tmp_path, dict.fromkeys(["bus01.wav", "busystreet10.wav", "README.txt"], ""))
    assert [entry.label for entry in read_data(tmp_path)] == ["bus", "busystreet"]


def test_tut_gives_its_recordings_and_folds(tmp_path):
    rows = ["audio/a001_0_30.wav\tcafe/restaurant", "audio/b020_90_100.wav\tbeach\tb020"]
    folds = {f"evaluation_setup/fold{n}_evaluate.txt": row for n, row in enumerate(rows, 1)}
    create(tmp_path, {"meta.txt": "\n".join(rows), **folds})
    assert [(e.label, e.group, e.fold) for e in read_data(tmp_path)] == [
        ("cafe/restaurant", "a001", "1"),
        ("beach", "b020", "2"),
    ]


def test_tau_gives_its_locations_and_its_split(tmp_path):
    name, train = "audio/park-lisbon-1000-40000-a.wav", "evaluation_setup/fold1_train.csv"
    meta = f"filename\tscene_label\tidentifier\tsource_label\n{name}\tpark\tlisbon-1000\ta\n"
    create(tmp_path, {"meta.csv": meta, train: f"filename\tscene_label\n{name}\tpark\n"})
    assert read_data(tmp_path) == [Entry(tmp_path / name, "park", "lisbon-1000")]
    assert read_data(tmp_path / train) == [Entry(tmp_path / name, "park")]


def test_a_manifest_is_found_in_any_case(tmp_path):
    create(tmp_path, {"Manifest.CSV": "path,label,group\nx/a.wav,park,g\n", "x/a.wav": ""})
    assert read_data(tmp_path) == [Entry(tmp_path / "x/a.wav", "park", "g")]
