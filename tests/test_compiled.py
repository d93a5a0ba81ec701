import os
import time

from tests.support import run_t2017


def test_translating_deletes_only_long_unused_programs(unbroken, tmp_path):
    def translate():
        done = run_t2017(
            "translate", unbroken, input=b"a dog\n", env={"T2017_CACHE_DIR": str(tmp_path)}
        )
        assert done.returncode == 0, done.stderr

    def age(path, *days):  # Since it was read, and since it was written.
        path.touch()
        os.utime(path, tuple(time.time() - x * 24 * 3600 for x in days))

    translate()
    folder = tmp_path / "compiled"
    ours, of_jax = next(folder.glob("whole/*")), next(folder.glob("*-cache"))
    # Named as real ones are, but for programs that nothing asks for.
    unused = [x.with_name(x.name.translate(str.maketrans("0123", "1230"))) for x in (ours, of_jax)]
    kept = {
        folder / f"whole/{'b' * len(ours.name)}": (29, 90),
        folder / f"jit_f-{'b' * 64}-cache": (90, 29),
        folder / "my-cache": (90, 90),
        folder / "whole/notes.txt": (90, 90),
    }
    in_use = {path: path.stat().st_ino for path in folder.glob("whole/*")}
    for path, days in (dict.fromkeys([*unused, *in_use], (31, 31)) | kept).items():
        age(path, *days)
    translate()
    assert [path for path in [*unused, *kept] if path.exists()] == list(kept)
    assert {path: path.stat().st_ino for path in in_use} == in_use  # Not even written anew.
