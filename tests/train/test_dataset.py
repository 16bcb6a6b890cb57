from pathlib import Path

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
        ('path,label,note\na.wav,x,"windy\nb.wav,y,\n', "quotation mark is still open"),
        ("path,label,start,Ende\na.wav,x,1,5\n", '"start" and "Ende" may say'),
        ("path,label,time,length\na.wav,x,1,5\n", '"time" may say'),
        ("path,label,span\na.wav,x,0:10-0:20\n", '"span" may say'),
        ("path,label,wann\na.wav,x,10\na.wav,y,40\n", '"wann" may say'),
        ("path,label,start\na.wav,x,nan\n", "not a time"),
        ("path,label,Begin Time,end\na.wav,x,1m30s,200\n", "not a time"),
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
    assert read_data(tmp_path / train) == [Entry(tmp_path / name, "park", "lisbon-1000")]


def test_a_manifest_is_found_in_any_case(tmp_path):
    create(tmp_path, {"Manifest.CSV": "path,label,group\nx/a.wav,park,g\n", "x/a.wav": ""})
    assert read_data(tmp_path) == [Entry(tmp_path / "x/a.wav", "park", "g")]


@pytest.mark.parametrize(
    ("titles", "cells"),
    [
        ("Begin Time (s),End Time (s)", "1.5,90"),
        ("from,to", "1.5,1:30"),
        ("startTime,stopTime", "1.5,90"),
        ("starttime,endtime", "1.5,90"),
        ("t_start,t_end", "1.5,90"),
        ("tmin,tmax", "1.5,90"),
        ("onset,offset", "1.5,90"),
        ("event_onset,event_offset", "1.5,90"),
        ("offset,duration", "1.5,88.5"),
        ("Start (sec),Length (sec)", "1.5,88.5"),
        ("t0,t1", "1.5,90"),
        ("t1,t2", "1.5,90"),
        ("In,Out", "1.5,90"),
        ("beg,end", "1.5,90"),
        ("start_sec,len", "1.5,88.5"),
        ("start_ms,end_ms", "1500,90000"),
        ("start [min],end [min]", "0.025,1.5"),
        ("start_sample,end_sample,start,end", "72000,4320000,1.5,90"),
        ("start date,start,end,from", "2027-01-04,1.5,90,Anna"),
    ],
)
def test_time_columns_under_other_names(tmp_path, titles, cells):
    create(tmp_path, {"manifest.csv": f"path,label,{titles}\na.wav,rain,{cells}\n"})
    assert read_data(tmp_path) == [Entry(tmp_path / "a.wav", "rain", start=1.5, end=90)]


@pytest.mark.parametrize(
    "titles", ["start_sample,end_sample", "Anfang,Ende", "start,end_frame", "offset,note"]
)
def test_columns_that_may_be_times_are_never_ignored(tmp_path, titles):
    create(tmp_path, {"manifest.csv": f"path,label,{titles}\na.wav,rain,0,20\n"})
    with pytest.raises(EdgedError, match="may say which part of each file"):
        read_data(tmp_path)


def test_a_note_may_have_several_lines(tmp_path):
    create(tmp_path, {"manifest.csv": 'path,label,note\na.wav,rain,"at dawn\nwet, cold, dark"\n'})
    assert read_data(tmp_path) == [Entry(tmp_path / "a.wav", "rain")]


def test_facts_about_the_whole_file_are_no_span(tmp_path):
    text = "path,label,channels,rate,duration,length_samples\na.wav,rain,1,48000,9.5,456000\n"
    assert read_data(create(tmp_path, {"manifest.csv": text})) == [
        Entry(tmp_path / "a.wav", "rain")
    ]


def test_what_classify_writes_as_csv_is_a_manifest(tmp_path, monkeypatch):
    rows = [
        "card/a.wav,0,20,,'-5 C,0.9,",
        "card/a.wav,20,30,,uncertain,0,",
        "card/a.wav,3,4,,,1,dog",
    ]
    text = "\n".join(["file,start,end,time,scene,confidence,sound", *rows])
    monkeypatch.chdir(create(tmp_path, {"out/scenes.csv": text, "card/a.wav": ""}))
    assert read_data("out/scenes.csv") == [Entry(Path("card/a.wav"), "-5 C", end=20)]


def test_esc_50_gives_its_recordings_and_folds(tmp_path):
    text = "filename,fold,target,category,esc10,src_file,take\n3-77-B-10.wav,3,10,rain,True,77,B\n"
    create(tmp_path, {"meta/esc50.csv": text, "audio/3-77-B-10.wav": ""})
    for data in (".", "audio", "meta/esc50.csv"):
        assert read_data(tmp_path / data) == [
            Entry(tmp_path / "audio/3-77-B-10.wav", "rain", "77", "3")
        ]


def test_urban_sound_8k_is_read_with_or_without_its_table(tmp_path):
    table = "metadata/UrbanSound8K.csv"
    rows = ["77-3-0-5.wav,77,58.5,62.5,1,1,3,dog_bark", "88-8-1-0.wav,88,0,4,2,10,8,siren"]
    text = "\n".join(["slice_file_name,fsID,start,end,salience,fold,classID,class", *rows])
    names = ["audio/fold1/77-3-0-5.wav", "audio/fold10/88-8-1-0.wav"]
    create(tmp_path, {table: text, **dict.fromkeys(names, "")})
    expected = [
        Entry(tmp_path / names[0], "dog_bark", "77", "1"),
        Entry(tmp_path / names[1], "siren", "88", "10"),
    ]
    for data in (".", "audio", table):
        assert read_data(tmp_path / data) == expected
    assert read_data(tmp_path / "audio/fold10") == expected[1:]
    (tmp_path / table).unlink()
    assert read_data(tmp_path / "audio") == expected


@pytest.mark.parametrize("names", [("fold1", "fold2"), ("train", "test")])
def test_the_folders_of_a_split_are_no_labels(tmp_path, names):
    create(tmp_path, {f"{name}/rain/a.wav": "" for name in names})
    with pytest.raises(EdgedError, match="parts of a split"):
        read_data(tmp_path)
