import subprocess
import sys

PROGRAM = """
import sys
from edged.base.argv import hide_url_passwords
hide_url_passwords()
print(*open("/proc/self/cmdline").read().split("\\0")[3:-1])
print(*sys.argv[1:])
"""


def test_passwords_leave_the_process_list_but_not_the_arguments():
    typed = "--broker mqtt://me:p@ss@host:1 --broker=me:pw@host --input rtsp://:pw@cam/1 ws://h:80"
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, *typed.split()], text=True)
    assert output.splitlines() == [typed.replace("p@ss", "****").replace("pw", "**"), typed]
