import os
import resource
import subprocess
import sys

import numpy as np

ROWS = 10_000_000
READ = """
import sys, trimtab
try:
    print(trimtab.read_trace(sys.argv[1]).total)
except trimtab.Error as error:
    print(error.code)
"""


def read_within_2_gb(path):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)

    # Each of these threads reserves address space, which would make the outcome depend on the machine.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", READ, path]
    return subprocess.check_output(command, preexec_fn=limit, env=environment, text=True).strip()


def test_the_limit_of_rows_loads_and_one_more_is_refused_within_2_gb(tmp_path):
    path, first = tmp_path / "long.csv", np.datetime64("2024-01-01")
    day = "".join(f"DATET{at // 3600:02}:{at // 60 % 60:02}:{at % 60:02}Z,{at % 2}\n" for at in range(86_400))
    with path.open("w") as file:
        file.write("timestamp,requests\n")
        for start in range(0, ROWS, 86_400):
            rows = day[: len(day) // 86_400 * (ROWS - start)]
            file.write(rows.replace("DATE", str(first + start // 86_400)))
    assert read_within_2_gb(path) == str(ROWS / 2)
    with path.open("a") as file:
        file.write(f"{first + np.timedelta64(ROWS, 's')}Z,1\n")
    assert read_within_2_gb(path) == "too-large"
    path.unlink()
