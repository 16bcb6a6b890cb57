"""The training report in headless Chromium, on a phone."""

from edged.model.file import Model
from edged.train.evaluation import score_model
from edged.train.extract import Recording
from edged.train.manifest import Entry
from edged.train.metrics import summarise
from edged.train.report import write_report

PHONE = {"width": 360, "height": 700}
IS_IN_VIEW = """element => {
    const box = element.getBoundingClientRect();
    const seen = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    return element.contains(seen);
}"""


def test_fifty_labels_can_be_read_on_a_phone(chromium, scene_model, scene_clips, tmp_path):
    clip = scene_clips[0]
    labels = [clip.label, *(f"living room with the window open, {n}" for n in range(49))]
    clips = [
        Recording(label, label, clip.windows, entry=Entry(tmp_path / label, label), format="")
        for label in labels
    ]
    evaluation = score_model(Model.load(scene_model), clips)
    write_report(tmp_path / "a.html", ["data"], evaluation, summarise(evaluation))
    with chromium.new_page(viewport=PHONE) as page:
        page.goto((tmp_path / "a.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        page.locator(".scroll").evaluate("box => { box.scrollIntoView(); box.scrollTo(1e5, 1e5) }")
        assert page.locator(".scroll").evaluate("box => box.scrollLeft * box.scrollTop") > 0
        for names in ("th[scope=col]", "th[scope=row]"):
            assert page.locator(names).last.evaluate(IS_IN_VIEW)
