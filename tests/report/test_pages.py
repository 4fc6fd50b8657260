import subprocess
import sys


def test_pages_are_made_without_importing_matplotlib():
    code = "import sys, unrice.report.scan_report; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
