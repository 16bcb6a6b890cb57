import fcntl
import os
import stat
import threading

import pytest

from edged.base import folders


def test_a_state_folder_is_private_and_has_one_holder(tmp_path):
    state = tmp_path / "edged/files/walk"
    assert not folders.is_locked(state)
    folders.lock(state)
    assert stat.S_IMODE((tmp_path / "edged").stat().st_mode) == 0o700
    assert folders.is_locked(state)
    with pytest.raises(folders.InUseError):
        folders.lock(state)


def test_a_look_at_the_lock_does_not_stop_a_daemon_from_starting(tmp_path):
    onlooker = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(onlooker, fcntl.LOCK_SH)
    threading.Timer(0.1, os.close, [onlooker]).start()
    folders.lock(tmp_path)
    assert folders.is_locked(tmp_path)
