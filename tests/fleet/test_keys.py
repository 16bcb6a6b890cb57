import subprocess

import pytest

from edged.cli import main
from edged.errors import UsageError
from edged.fleet import keys
from edged.fleet.settings import FleetSettings


def test_keygen_keeps_the_key_private_and_never_replaces_one(tmp_path):
    assert main(["fleet", "keygen", "--out", str(tmp_path / "new")]) == 0
    key = tmp_path / "new/fleet.key"
    content = key.read_bytes()
    assert key.stat().st_mode & 0o777 == 0o600
    assert main(["fleet", "keygen", "--out", str(tmp_path / "new")]) == 2
    assert key.read_bytes() == content


def test_keys_made_by_openssl_work_also_as_windows_saves_them(tmp_path):
    for command in ("genpkey -algorithm ed25519 -out key", "pkey -in key -pubout -out pub"):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True)
    public = tmp_path / "pub"
    public.write_bytes(b"\xef\xbb\xbf" + public.read_bytes().replace(b"\n", b"\r\n"))
    signature = keys.load_private_key(tmp_path / "key").sign(b"text")
    assert keys.is_signed(keys.load_public_key(public), signature, b"text")
    assert not keys.is_signed(keys.load_public_key(public), signature, b"other")


def test_a_file_that_is_not_the_public_key_is_named(key_folder):
    (key_folder / "junk").write_text("-----BEGIN PUBLIC KEY-----\nAAA\n")
    for name, why in [("fleet.key", "private key"), ("junk", "not an Ed25519"), ("no", "cannot")]:
        with pytest.raises(UsageError, match=why):
            keys.load_public_key(key_folder / name)


@pytest.mark.parametrize(
    "wrong", [{"group": "a/b"}, {"location": {"a b": "x"}}, {"location": {"room": "a\nb"}}]
)
def test_groups_and_tags_must_fit_topics_and_databases(wrong):
    with pytest.raises(UsageError, match=f"^{next(iter(wrong))}: "):
        FleetSettings(**wrong)
