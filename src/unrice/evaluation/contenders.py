"""The denoisers that an evaluation compares: methods, model files and outside commands."""

import hashlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np
from nibabel import orientations

from unrice.arrays import Floats
from unrice.denoising import denoise, estimate_noise
from unrice.errors import InputError, UnriceError
from unrice.io import load, save
from unrice.methods import CLASSICAL
from unrice.options import Options
from unrice.volume import Volume
from unrice.weights import SHIPPED, locate, read_model

METHODS = (*CLASSICAL, *SHIPPED)
RESERVED = ("noisy", "clean")  # the rows and panels that stand beside the contenders
COMMAND_SECONDS = 3600.0
_PLACEHOLDER = re.compile(r"\{(in|out|sigma)\}")


class ContenderError(UnriceError):
    """One contender failed on one image. An evaluation records this, and goes on."""


class Contender(Protocol):
    name: str
    identity: str  # changes when the weights or the command do, so stored results can be keyed

    def __call__(self, volume: Volume) -> Floats:
        """The volume's data, denoised blind. Raises ContenderError."""


class Method:
    """One of unrice's methods, or a model file, with its default options."""

    def __init__(self, method: str, *, threads: int | None = None) -> None:
        self._options = Options(method=method, threads=threads)
        self._watch = _Watch([] if method in CLASSICAL else [locate(method)])
        if method in CLASSICAL:
            self.name, self.identity = method, f"{method}, estimator {_estimator_hash()}"
        else:
            model = read_model(method)
            self.name, self.identity = model.name, f"weights {model.sha256}"

    def __call__(self, volume: Volume) -> Floats:
        try:
            output = denoise(volume, method=self._options.method, threads=self._options.threads)
            self._watch.check()
            return output.data
        except (UnriceError, OSError) as error:
            raise ContenderError(f"{self.name}: {error}") from error


class Command:
    """An outside program, which reads the NIfTI file {in} and writes the NIfTI file {out}.

    {sigma} is unrice's estimate, the one that NLM and WNNM get, so that the program too is blind.
    The template is split into arguments before they are filled in, and no shell sees it.
    """

    def __init__(
        self,
        name: str,
        template: str,
        *,
        threads: int | None = None,
        seconds: float = COMMAND_SECONDS,
    ) -> None:
        self.name, self._threads, self._seconds = name, threads, seconds
        if not seconds > 0:
            raise InputError(f"a command's timeout must be above 0, not {seconds:g}")
        try:
            self._words = shlex.split(template)
        except ValueError as error:
            raise InputError(f"cannot read the command of {name}: {error}") from error
        self._asked = set(_PLACEHOLDER.findall(template))
        if not {"in", "out"} <= self._asked:
            raise InputError(f"the command of {name} needs both {{in}} and {{out}}")
        if (program := shutil.which(self._words[0])) is None:
            raise InputError(f"the command of {name} runs {self._words[0]}, which was not found")
        # An edited script, or new weights named in the command, make it another contender.
        named = [program, *(word.rpartition("=")[2] for word in self._words[1:])]
        files = [Path(word) for word in filter(os.path.isfile, named)]
        self._watch = _Watch(files, ", and if it writes that file, move the name into a script")
        self.identity = f"{shlex.join(self._words)}, files {_files_hash(files)}"
        if "sigma" in self._asked:
            self.identity += f", estimator {_estimator_hash()}"

    def __call__(self, volume: Volume) -> Floats:
        with tempfile.TemporaryDirectory(prefix="unrice-") as folder:
            source, target = Path(folder, "in.nii.gz"), Path(folder, "out.nii.gz")
            save(Volume(volume.data, volume.affine), source)
            values = {"in": str(source), "out": str(target)}
            try:
                if "sigma" in self._asked:
                    values["sigma"] = f"{estimate_noise(volume, threads=self._threads).sigma:.6g}"
                self._run([_PLACEHOLDER.sub(lambda at: values[at[1]], w) for w in self._words])
                self._watch.check()
                if not target.exists():
                    raise UnriceError("it wrote no {out}")
                return _on_grid(load(target), volume)
            except (UnriceError, OSError) as error:
                raise ContenderError(f"{self.name}: {error}") from error

    def _run(self, words: list[str]) -> None:
        # A file, since a helper that the program leaves running would hold a pipe open.
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            process = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
            try:
                status = process.wait(self._seconds)
            except subprocess.TimeoutExpired as error:
                raise UnriceError(f"it was stopped after {self._seconds:g} s") from error
            finally:
                if process.returncode is None:
                    _stop(process)
            if status:
                log.seek(0)
                last_line = log.read().strip().rpartition("\n")[2][-300:]
                raise UnriceError(f"exit status {status}: {last_line or 'no message'}")


def _stop(process: subprocess.Popen[bytes]) -> None:
    """With all that it started: a script's programs would run on, and slow what is timed next."""
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


class _Watch:
    """Weights that are replaced during a long run must not give results under the old identity."""

    def __init__(self, files: Iterable[Path], advice: str = "") -> None:
        self._advice = advice
        self._stamps = {file: self._stamp(file) for file in files}

    def check(self) -> None:
        for file, stamp in self._stamps.items():
            if self._stamp(file) != stamp:
                raise UnriceError(
                    f"{file} changed during the run; run the command again{self._advice}"
                )

    @staticmethod
    def _stamp(file: Path) -> tuple[int, int]:
        status = file.stat()
        return status.st_size, status.st_mtime_ns


def choose(
    methods: Sequence[str] = (),
    commands: Sequence[str] = (),
    *,
    threads: int | None = None,
    seconds: float = COMMAND_SECONDS,
) -> list[Contender]:
    """Contenders for method names or model files, and for commands written NAME=TEMPLATE."""
    chosen: list[Contender] = [Method(name, threads=threads) for name in dict.fromkeys(methods)]
    for command in commands:
        name, equals, template = command.partition("=")
        if not equals or not name.strip() or _PLACEHOLDER.search(name):
            raise InputError(f"write a command as NAME='PROGRAM {{in}} {{out}}', not {command}")
        chosen.append(Command(name.strip(), template, threads=threads, seconds=seconds))
    for name, count in Counter([*RESERVED, *(contender.name for contender in chosen)]).items():
        if count > 1:
            raise InputError(f"the name {name} is taken; rename the model file or the command")
    return chosen


def _estimator_hash() -> str:
    return hashlib.sha256(read_model("unet").graphs["estimator"]).hexdigest()


def _files_hash(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def _on_grid(output: Volume, given: Volume) -> Floats:
    """A program's output in its input's voxel order: some flip axes, or drop one of length 1."""
    data = output.data
    if data.ndim == 3 and not np.allclose(output.affine, given.affine, atol=1e-3):
        turn = orientations.ornt_transform(
            orientations.io_orientation(output.affine), orientations.io_orientation(given.affine)
        )
        turned = output.affine @ orientations.inv_ornt_aff(turn, data.shape)
        # A program that wrote no real geometry has kept the order, whatever its header says.
        if np.allclose(turned, given.affine, atol=1e-3):
            data = orientations.apply_orientation(data, turn)
    if data.squeeze().shape != given.data.squeeze().shape:
        raise UnriceError(f"its output has shape {data.shape}, and its input {given.shape}")
    data = data.reshape(given.shape)
    if (~np.isfinite(data) & np.isfinite(given.data)).any():
        raise UnriceError("its output holds NaN or Inf")
    return data
